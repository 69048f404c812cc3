"""The pipeline, shared by concurrent requests. It runs on the loop: no model is thread-safe."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence

from worker.inputs import Comment, Parser
from worker.messages.verdicts import Verdict
from worker.monitoring.metrics import Metrics
from worker.pipeline import Pipeline
from worker.reload import CHECK_EVERY_SECONDS, Reloader, release_memory
from worker.verdicts import Verdicts

_SMALL = 4000  # characters
_PER_COMMENT = 50  # what a comment costs beyond its text, in characters
_SLICE_SECONDS = 0.005


class Batcher:
    """Small requests that arrive in one turn of the event loop are judged as one batch.

    Most of a small batch's cost is fixed, so a busy server gains much, and an idle one waits for
    nothing. Large requests take turns, and give way to small ones after each slice of a few
    milliseconds.
    """

    def __init__(self, reloader: Reloader, metrics: Metrics) -> None:
        self._reloader, self._metrics = reloader, metrics
        self._use(reloader.current())
        self._comments: list[Comment] = []
        self._waiting: list[tuple[slice, asyncio.Future[list[Verdict]]]] = []
        self._large_work = asyncio.Lock()

    async def keep_current(self) -> None:
        """Runs until it is cancelled. A new model loads in a thread, so requests go on."""
        while True:
            await asyncio.sleep(CHECK_EVERY_SECONDS)
            if self._reloader.has_changed():
                await asyncio.to_thread(self._reloader.load_new_models)
                self._use(self._reloader.reload())
                release_memory()

    async def verdicts(self, comments: Sequence[Comment]) -> list[Verdict]:
        """A verdict for each comment, without history."""
        if sum(map(_size, comments)) > _SMALL:
            return [each async for part in self.slices(comments) for each in self._built(part)]
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._judge_waiting)
        rows = slice(len(self._comments), len(self._comments) + len(comments))
        answer: asyncio.Future[list[Verdict]] = loop.create_future()
        self._comments += comments
        self._waiting.append((rows, answer))
        return await answer

    async def slices(self, comments: Sequence[Comment]) -> AsyncIterator[Verdicts]:
        """Read it to its end. The time that the caller spends on a slice counts as the slice's."""
        if sum(map(_size, comments)) <= _SMALL:
            yield self.pipeline.judge(comments, None)
            return
        async with self._large_work:
            pipeline, start, room = self.pipeline, 0, float(_SMALL)
            while start < len(comments):
                end, size = start + 1, _size(comments[start])
                while end < len(comments) and size + _size(comments[end]) <= room:
                    end, size = end + 1, size + _size(comments[end])
                began = time.perf_counter()
                yield pipeline.judge(comments[start:end], None)
                start, room = end, size * min(_SLICE_SECONDS / (time.perf_counter() - began), 2)
                # A small request takes several turns of the loop, which must not each hold a slice.
                await asyncio.sleep(0.001)

    def _use(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self.parser = Parser.flat(pipeline.config)
        """`[input.fields]` describes the platform's topics. Requests use Flagline's own names."""
        self._metrics.use(pipeline)

    def _built(self, verdicts: Verdicts) -> list[Verdict]:
        self._metrics.count(verdicts)
        return verdicts.build()

    def _judge_waiting(self) -> None:
        comments, self._comments = self._comments, []
        waiting = [(rows, answer) for rows, answer in self._waiting if not answer.cancelled()]
        self._waiting = []
        try:
            verdicts = self._built(self.pipeline.judge(comments, None))
        except Exception as error:  # or these requests would wait for ever
            for _, answer in waiting:
                answer.set_exception(error)
        else:
            for rows, answer in waiting:
                answer.set_result(verdicts[rows])


def _size(comment: Comment) -> int:
    return len(comment.text) + _PER_COMMENT
