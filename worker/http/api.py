"""The endpoints that take comments: admit the caller, read the body, call one method, count."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from prometheus_client import Counter, Histogram
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from worker.http import score
from worker.http.access import Gate, read_body
from worker.http.batcher import Batcher
from worker.http.perspective import batch
from worker.http.perspective.analyze import analyze
from worker.http.perspective.discovery import BATCH_PATH, method_path
from worker.http.perspective.suggest import DecisionsTopic, suggest
from worker.http.replies import RefusalError, json_reply
from worker.monitoring.metrics import Metrics

_SECONDS_BOUNDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 0.8, 2.5)


class Api:
    def __init__(self, batcher: Batcher, decisions: DecisionsTopic, metrics: Metrics) -> None:
        self._batcher = batcher
        self._config = batcher.pipeline.config.serve
        self._gate = Gate(self._config)
        self._answering_a_batch = asyncio.Lock()
        self._methods: dict[str, Callable[[bytes], Awaitable[object]]] = {
            method_path("analyze"): lambda body: analyze(body, batcher),
            score.PATH: lambda body: score.score(body, batcher),
            method_path("suggestscore"): lambda body: suggest(body, batcher, decisions),
        }
        self._requests = Counter(
            "flagline_http_requests",
            "Requests that carry comments.",
            ["path", "code"],
            registry=metrics.registry,
        )
        self._seconds = Histogram(
            "flagline_http_request_seconds",
            "Time from a request's headers to its reply.",
            ["path"],
            buckets=_SECONDS_BOUNDS,
            registry=metrics.registry,
        )

    def routes(self) -> list[Route]:
        answers = dict.fromkeys(self._methods, self._answer_one) | {BATCH_PATH: self._answer_batch}
        posts = [self._route(path, answer) for path, answer in answers.items()]
        return [*posts, Route(score.POLICY_PATH, self._answer_policy)]

    def _route(self, path: str, answer: Callable[[str, Request], Awaitable[Response]]) -> Route:
        seconds = self._seconds.labels(path)
        for code in (200, 500, 503):  # a series must start at zero for an alert to see it rise
            self._requests.labels(path, code)

        async def endpoint(request: Request) -> Response:
            started, code = time.perf_counter(), 500
            try:
                reply = await answer(path, request)
                code = reply.status_code
                return reply
            except RefusalError as refusal:
                code = refusal.error.code
                return refusal.reply()
            finally:
                self._requests.labels(path, code).inc()
                seconds.observe(time.perf_counter() - started)

        return Route(path, endpoint, methods=["POST"])

    async def _answer_one(self, path: str, request: Request) -> Response:
        self._gate.admit(request)
        body = await read_body(request, self._config.max_body_bytes)
        return json_reply(await self._methods[path](body))

    async def _answer_batch(self, _: str, request: Request) -> Response:
        def admit(start: bytes) -> None:
            self._gate.admit(request, batch.first_query(start))

        body = await read_body(request, self._config.max_body_bytes, admit)
        async with self._answering_a_batch:  # each builds a reply that may be large
            content_type = request.headers.get("content-type", "")
            parts = batch.split_parts(content_type, body, self._config.max_batch + 1)
            score.check_batch_size(len(parts), self._config.max_batch)
            return await batch.answer(parts, self._batcher)

    async def _answer_policy(self, request: Request) -> Response:
        try:
            self._gate.admit(request)
        except RefusalError as refusal:
            return refusal.reply()
        return json_reply(score.policy(self._batcher, request.query_params.get("community")))
