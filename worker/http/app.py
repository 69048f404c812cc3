"""The ASGI application: the API, and the open endpoints around it."""

import asyncio
import base64
import hashlib
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.resources import files

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from worker.http import openapi, score
from worker.http.access import KEY_HEADERS
from worker.http.api import Api
from worker.http.batcher import Batcher
from worker.http.perspective import discovery
from worker.http.perspective.suggest import DecisionsTopic
from worker.http.replies import RefusalError, json_reply
from worker.monitoring.health import LIVE_PATH, METRICS_PATH, READY_PATH
from worker.monitoring.metrics import CONTENT_TYPE, Metrics
from worker.reload import Reloader
from worker.web import stylesheet


def create_app(reloader: Reloader) -> Starlette:
    config = reloader.current().config
    metrics = Metrics(reloader)
    batcher = Batcher(reloader, metrics)
    decisions = DecisionsTopic(config.kafka)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        reloading = asyncio.create_task(batcher.keep_current())
        yield
        reloading.cancel()
        decisions.close()

    app = Starlette(
        routes=[
            *Api(batcher, decisions, metrics).routes(),
            Route("/", _page),
            Route(openapi.PATH, _openapi),
            Route(discovery.PATH, _discovery),
            Route(LIVE_PATH, _health),
            Route(READY_PATH, _health),
            Route(METRICS_PATH, partial(_metrics, metrics)),
        ],
        exception_handlers={HTTPException: _wrong_address},
        lifespan=lifespan,
    )
    app.router.redirect_slashes = False  # a redirect would repeat the key, and guess at the scheme
    if config.serve.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=config.serve.cors_origins,
            allow_methods=["GET", "POST"],
            allow_headers=KEY_HEADERS,
        )
    return app


async def _page(_: Request) -> Response:
    """The page, under a policy that lets only its own style and script run."""
    page = (files("worker.http") / "page.html").read_text("utf-8")
    page = page.replace("<style>", f"<style>{stylesheet()}")
    policy = ["default-src 'none'", "connect-src 'self'", "img-src data:", "frame-ancestors 'none'"]
    for tag, code in re.findall(r"<(style|script)>(.*?)</\1>", page, re.DOTALL):
        digest = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
        policy.append(f"{tag}-src 'sha256-{digest}'")
    return HTMLResponse(page, headers={"Content-Security-Policy": "; ".join(policy)})


async def _openapi(_: Request) -> Response:
    return json_reply(openapi.document())


async def _discovery(request: Request) -> Response:
    version = request.query_params.get("version", discovery.VERSION)
    if version != discovery.VERSION:
        return RefusalError(404, f"The only version is {discovery.VERSION}").reply()
    reply = json_reply(discovery.document(_root_url(request)))
    reply.headers["Cache-Control"] = "no-store"  # it depends on the request's headers
    return reply


def _root_url(request: Request) -> str:
    """The address that the client used, through any proxy.

    The headers need no trust: a client that forges them misleads only itself.
    """

    def forwarded(name: str) -> str:
        return request.headers.get(f"x-forwarded-{name}", "").partition(",")[0].strip()

    scheme = forwarded("proto") or request.base_url.scheme
    host = forwarded("host") or request.base_url.netloc
    return f"{scheme}://{host}{forwarded('prefix').rstrip('/')}/"


async def _health(_: Request) -> Response:
    """Scoring runs on the loop that answers this, and needs no other server: an answer is proof."""
    return json_reply({"status": "ok", "outages": {}})


async def _metrics(metrics: Metrics, _: Request) -> Response:
    return Response(metrics.render(), media_type=CONTENT_TYPE)


async def _wrong_address(_: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    advice = f"POST comments to {score.PATH} or {discovery.method_path('analyze')}"
    reply = RefusalError(error.status_code, f"{error.detail}. {advice}").reply()
    reply.headers.update(error.headers or {})
    return reply
