"""Stopping on a signal, and waiting out an outage without missing one."""

import random
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

from worker.monitoring.health import Health

_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0


class Stopped(Exception):  # noqa: N818 - not an error
    """The worker was asked to stop while it waited. What it held is not committed."""


class Stop:
    """A plain flag: a signal handler that took a lock could deadlock the thread it interrupts."""

    requested = False

    def check(self) -> None:
        if self.requested:
            raise Stopped

    def sleep(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self.check()
            time.sleep(min(left, 0.1))


@contextmanager
def stop_on_signals() -> Iterator[Stop]:
    """The first SIGTERM or Ctrl-C asks for a stop. The same signal again ends the process."""
    stop = Stop()

    def request(number: int, _frame: object) -> None:
        stop.requested = True
        signal.signal(number, signal.SIG_DFL)

    before = {number: signal.signal(number, request) for number in _SIGNALS}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class Backoff:
    """Waits for one server: longer after each failure, and visibly in logs and readiness."""

    def __init__(self, server: str, health: Health, stop: Stop) -> None:
        self._server, self._health, self._stop = server, health, stop
        self._pause = _FIRST_PAUSE

    def wait(self, cause: object) -> None:
        """Sleep before the next try. Raises `Stopped`."""
        self.note(cause)
        # The jitter keeps a group's workers from all coming back at the same moment.
        self._stop.sleep(self._pause * random.uniform(0.5, 1))
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)

    def note(self, cause: object) -> None:
        """For a caller that has already spent its time waiting. Raises `Stopped`."""
        self._health.beat()
        self._health.lost(self._server, str(cause))
        self._stop.check()

    def succeeded(self) -> None:
        self._pause = _FIRST_PAUSE
        self._health.found(self._server)
