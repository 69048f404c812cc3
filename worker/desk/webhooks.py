"""Sends the outbox's webhooks to the platform, signed as Standard Webhooks."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import httpx
from standardwebhooks import Webhook

from features.errors import FlaglineError
from worker.desk import outbox
from worker.desk.storage.database import Database

_AT_ONCE = 8
_TIMEOUT = httpx.Timeout(8, connect=4)
_FIRST_RETRY_SECONDS = 1
_LONGEST_RETRY_SECONDS = 600


class WebhookSender:
    def __init__(self, database: Database, url: str, secret: str) -> None:
        self._database, self._url, self._signer = database, url, Webhook(secret)
        self._client = httpx.Client(timeout=_TIMEOUT, headers={"user-agent": "flagline"})
        self._threads = ThreadPoolExecutor(_AT_ONCE)
        self._problem: str | None = None

    def step(self) -> bool:
        """Send some of what is due; true if there was any. A message is never given up.

        Raises `FlaglineError` for as long as the platform takes none.
        """
        messages = outbox.claim(self._database, "webhook", time.time(), _AT_ONCE)
        if not messages:
            with self._database.read() as db:
                if self._problem and outbox.unsent(db).get("webhook"):
                    raise FlaglineError(self._problem)
            return False
        results = dict(zip(messages, self._threads.map(self._post, messages), strict=True))
        failures = {message: problem for message, problem in results.items() if problem}
        retries = {message.id: time.time() + _delay(message.attempts) for message in failures}
        with self._database.write() as db:
            outbox.acknowledge(db, "webhook", [one.id for one in messages if one not in failures])
            outbox.postpone(db, "webhook", retries)
        if len(failures) == len(messages):
            self._problem = f"desk.webhook.url {failures[messages[0]]}"
            raise FlaglineError(self._problem)
        self._problem = None
        return True

    def _post(self, message: outbox.Message) -> str | None:
        """What went wrong, if anything."""
        now = datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": message.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(message.id, now, message.body),
        }
        try:
            reply = self._client.post(self._url, content=message.body, headers=headers)
        except httpx.HTTPError as error:
            return f"does not answer ({type(error).__name__}: {error})"
        return None if reply.is_success else f"answers with status {reply.status_code}"


def _delay(attempts: int) -> float:
    return float(min(_FIRST_RETRY_SECONDS * 2 ** min(attempts, 20), _LONGEST_RETRY_SECONDS))
