"""Whether Kafka answers and, if not, why.

Left alone, kafka-python retries a wrong password or certificate until a timeout and reports only
the timeout, and a poll of a dead cluster looks like a poll of an empty topic. `connect` is handed
to it as its `kafka_client` factory.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future as Outcome
from typing import Any, TypeVar
from weakref import WeakSet

from kafka import errors
from kafka.future import Future
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector
from kafka.net.transport import KafkaTCPTransport
from kafka.protocol.frame import KafkaBytes

from features.errors import FlaglineError

T = TypeVar("T")

_LOGIN_ERRORS = (
    errors.SaslAuthenticationFailedError,
    errors.UnsupportedSaslMechanismError,
    errors.IllegalSaslStateError,
)
_MAX_FIRST_ANSWER_BYTES = 100_000_000
_READ_BYTES = 2**16
_RECONNECT_SECONDS = 2
_GIVE_UP_SECONDS = 120


class KafkaUnavailable(FlaglineError):  # noqa: N818 - named like LedgerUnavailable
    """Kafka does not answer. Trying again later may help."""


class _Transport(KafkaTCPTransport):  # type: ignore[misc]
    """Hands each read on. The library gathers all that has arrived, 4 kB a call, and copies it."""

    def _sock_recv(self) -> tuple[bytes, Exception | None]:
        try:
            data = self._sock.recv(_READ_BYTES)
        except BlockingIOError:
            return b"", None
        except OSError as error:
            return b"", errors.KafkaConnectionError(error)
        return data, None if data else errors.KafkaConnectionError("socket disconnected")


def _read_frame(frame: Any, size: int | None = None) -> bytes | memoryview:
    """The library's own copies a fetch twice, only to take a view of it. A login needs bytes."""
    start = frame.tell()
    frame.seek(len(frame) if size is None else min(start + size, len(frame)))
    view = memoryview(frame)[start : frame.tell()]
    return view if len(view) > _READ_BYTES else bytes(view)


KafkaBytes.read = _read_frame


class _Manager(KafkaConnectionManager):  # type: ignore[misc]
    """Notes answers and failures. Fails `reached` once every bootstrap server has failed."""

    def __init__(self, net: Any, **settings: Any) -> None:
        super().__init__(net, **settings)
        self.reached = Future()
        self.answered_at = time.monotonic()
        self.failure: Exception | None = None
        self._watched: WeakSet[Any] = WeakSet()
        self._untried = {broker.node_id for broker in self.cluster.bootstrap_brokers()}
        # The library drops this setting, so a mistyped topic would be created.
        self.cluster.config["allow_auto_create_topics"] = settings["allow_auto_create_topics"]

    def get_connection(self, node_id: Any, **options: Any) -> Any:
        connection = super().get_connection(node_id, **options)
        if connection not in self._watched:
            self._watched.add(connection)
            connection.close_future.add_errback(self._note_failure, node_id)
        return connection

    def send(self, *request: Any, **options: Any) -> Any:
        return super().send(*request, **options).add_callback(self._note_answer)

    async def _build_transport(self, *node: Any, **options: Any) -> Any:
        transport = await super()._build_transport(*node, **options)
        if not self.ssl_enabled:  # TLS holds bytes back that no select would announce
            transport.__class__ = _Transport
        return transport

    def _note_answer(self, _response: Any) -> None:
        self.answered_at, self.failure = time.monotonic(), None

    def _note_failure(self, node_id: Any, error: Exception) -> None:
        self.failure = error
        self._untried.discard(node_id)
        if not (self._untried or self.reached.is_done):
            self.reached.failure(error)


def connect(**settings: Any) -> Any:
    """A network client that has heard from the cluster. Blocks for bootstrap_timeout_ms at most."""
    net = NetworkSelector(**settings)
    manager = _Manager(net, **settings)
    client = KafkaNetClient(net, manager)
    timeout_ms = settings["bootstrap_timeout_ms"]
    # What answers may not be Kafka, and its first four bytes would be taken for a length.
    manager.config["receive_message_max_bytes"] = _MAX_FIRST_ANSWER_BYTES
    manager.bootstrap_async(timeout_ms).chain(manager.reached)
    try:
        manager.run(manager.wait_for, manager.reached, timeout_ms)
    except Exception as error:
        client.close()
        raise _explain(error, settings) from None
    manager.config["receive_message_max_bytes"] = settings["receive_message_max_bytes"]
    return client


def outage(consumer: Any) -> str | None:
    """Why a consumer that is being polled hears nothing from the cluster; `None` if it does.

    Raises `KafkaUnavailable` once that has lasted: only a new consumer goes back to the bootstrap
    servers, should the brokers have moved.
    """
    manager = consumer._manager
    silence, failure = time.monotonic() - manager.answered_at, manager.failure
    if failure and silence > _GIVE_UP_SECONDS:
        raise _explain(failure, consumer.config)
    if failure and silence > _RECONNECT_SECONDS:
        return str(_explain(failure, consumer.config))
    if silence > consumer.config["request_timeout_ms"] / 1000:
        return f"no answer for {silence:.0f} s: Kafka hangs, or the group waits for a lost member"
    return None


def within(seconds: float, call: Callable[[], T]) -> T:
    """For the library's calls that take no timeout, and never return while the cluster is away."""
    outcome: Outcome[T] = Outcome()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        return outcome.result(seconds)
    except TimeoutError:
        raise errors.KafkaTimeoutError(f"no answer in {seconds:g} s") from None


def _explain(error: Exception, settings: dict[str, Any]) -> FlaglineError:
    servers = ", ".join(settings["bootstrap_servers"])
    protocol = settings["security_protocol"]
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return FlaglineError(
            f"the certificate of Kafka at {servers} is not trusted ({error}); "
            "check ssl_cafile in [kafka.client], and that the certificate names this host"
        )
    if protocol.endswith("SSL") and isinstance(error, OSError):
        return FlaglineError(
            f"cannot load the TLS files for Kafka ({error}); "
            "check ssl_cafile, ssl_certfile, ssl_keyfile and ssl_password in [kafka.client]"
        )
    if isinstance(error, _LOGIN_ERRORS):
        return FlaglineError(
            f"cannot log in to Kafka at {servers} ({error}); check sasl_mechanism, "
            "sasl_plain_username and sasl_plain_password in [kafka.client]"
        )
    also = "; it may also want an ssl_certfile" if protocol.endswith("SSL") else ""
    return KafkaUnavailable(
        f"cannot reach Kafka at {servers} ({error}); start it, or check kafka.bootstrap_servers "
        f"and that security_protocol in [kafka.client] (now {protocol}) is the listener's{also}"
    )
