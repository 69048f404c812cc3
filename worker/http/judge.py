"""The pipeline, shared by concurrent requests."""

import asyncio
from collections.abc import Sequence

from worker.inputs.events import Comment
from worker.messages.verdicts import Verdict
from worker.monitoring.metrics import Metrics
from worker.pipeline import Pipeline
from worker.reload import Reloader


class Judge:
    """Judges the comments of all requests that arrive in one turn of the event loop as one batch.

    Most of a small batch's cost is fixed, so a busy server gains much, and an idle one waits for
    nothing. Scoring runs on the loop itself: it is short, and a model is not thread-safe.
    """

    def __init__(self, reloader: Reloader, metrics: Metrics) -> None:
        self._reloader = reloader
        self._metrics = metrics
        self._pipeline = reloader.current()
        self._comments: list[Comment] = []
        self._waiting: list[tuple[slice, asyncio.Future[list[Verdict]]]] = []

    def pipeline(self) -> Pipeline:
        """The pipeline that judges a call made before the next `await`. Reloads between batches."""
        if not self._waiting and (current := self._reloader.current()) is not self._pipeline:
            self._pipeline = current
            self._metrics.use(current)
        return self._pipeline

    async def verdicts(self, comments: Sequence[Comment]) -> list[Verdict]:
        """A verdict for each comment, without history."""
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._judge_waiting)
        rows = slice(len(self._comments), len(self._comments) + len(comments))
        answer: asyncio.Future[list[Verdict]] = loop.create_future()
        self._comments += comments
        self._waiting.append((rows, answer))
        return await answer

    def _judge_waiting(self) -> None:
        comments, self._comments = self._comments, []
        waiting = [(rows, answer) for rows, answer in self._waiting if not answer.cancelled()]
        self._waiting = []
        try:
            batch = self._pipeline.judge(comments, None)
            self._metrics.count(batch)
            verdicts = batch.build()
        except Exception as error:  # or these requests would wait for ever
            for _, answer in waiting:
                answer.set_exception(error)
        else:
            for rows, answer in waiting:
                answer.set_result(verdicts[rows])
