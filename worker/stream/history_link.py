"""What the worker does while Redis is away: wait for it, or go on without history."""

import time

from worker.history.ledger import LedgerUnavailable
from worker.history.redis.ledger import RedisLedger
from worker.monitoring.health import Health
from worker.stream.waiting import Patience, Stop

_PROBE_SECONDS = 2


class HistoryLink:
    def __init__(self, ledger: RedisLedger, health: Health, stop: Stop, *, wait: bool) -> None:
        self._ledger, self._health, self._wait = ledger, health, wait
        self._patience = Patience("redis", health, stop)
        self._probe_due = 0.0

    @property
    def ledger(self) -> RedisLedger | None:
        """`None` while the worker is going on without it."""
        return None if not self._wait and self._health.is_away("redis") else self._ledger

    def failed(self, error: LedgerUnavailable) -> None:
        """Pause before the next try, or give up on Redis until a probe finds it."""
        if self._wait:
            self._patience.wait(error)
        else:
            self._health.lost("redis", str(error), blocking=False)
        self._probe_due = time.monotonic() + _PROBE_SECONDS

    def probe_if_due(self) -> None:
        """Learn that an outage has ended, or that one has begun while the topic is quiet."""
        if (started := time.monotonic()) < self._probe_due:
            return
        try:
            self._ledger.probe()
        except LedgerUnavailable as error:
            self._health.lost("redis", str(error), blocking=self._wait)
        else:
            self._patience.succeeded()
        # A Redis that hangs must not take most of the time of a worker that goes on without it.
        now = time.monotonic()
        self._probe_due = now + max(_PROBE_SECONDS, 0 if self._wait else 5 * (now - started))
