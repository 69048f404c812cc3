"""Liveness and readiness. A waiting worker is live but not ready; a stuck one is neither."""

import time
from collections.abc import Callable
from typing import NamedTuple

import structlog

LIVE_PATH = "/healthz"
READY_PATH = "/readyz"
METRICS_PATH = "/metrics"

SERVERS = ("kafka", "redis", "schema_registry")
_REMINDER_SECONDS = 30

log = structlog.get_logger()


class _Outage(NamedTuple):
    cause: str
    blocking: bool
    since: float
    logged: float


class Health:
    """Written by the loop, read from any thread. Logs when an outage begins, lasts and ends."""

    def __init__(self, stuck_after: float, clock: Callable[[], float] = time.monotonic) -> None:
        self.started = self.rebalancing = False
        self._stuck_after = stuck_after
        self._clock = clock
        self._last_beat = clock()
        self._outages: dict[str, _Outage] = {}

    def beat(self) -> None:
        """The loop is turning, whether it works, idles or waits for a server."""
        self._last_beat = self._clock()

    def lost(self, server: str, cause: str, *, blocking: bool = True) -> None:
        """`server` is away. If that is not `blocking`, work goes on without it."""
        now = self._clock()
        _, _, since, logged = self._outages.get(server) or (cause, blocking, now, None)
        if logged is None or now - logged >= _REMINDER_SECONDS:
            event = f"waiting for {server}" if blocking else f"working without {server}"
            log.error(event, cause=cause, seconds=round(now - since))
            logged = now
        self._outages[server] = _Outage(cause, blocking, since, logged)

    def found(self, server: str) -> None:
        if outage := self._outages.pop(server, None):
            log.info(f"{server} is back", seconds=round(self._clock() - outage.since, 1))

    def is_away(self, server: str) -> bool:
        return server in self._outages

    @property
    def live(self) -> bool:
        return self._clock() - self._last_beat < self._stuck_after

    @property
    def status(self) -> str:
        if not self.live:
            return "stuck"
        outages = list(self._outages.values())
        if any(outage.blocking for outage in outages):
            return "waiting"
        if not self.started:
            return "starting"
        if self.rebalancing:
            return "rebalancing"
        return "degraded" if outages else "ok"

    @property
    def ready(self) -> bool:
        return self.status in ("ok", "degraded")

    def report(self) -> dict[str, object]:
        causes = {server: outage.cause for server, outage in self._outages.copy().items()}
        return {"status": self.status, "outages": causes}
