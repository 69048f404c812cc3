"""Whether Kafka answers and, if not, why.

Left alone, kafka-python retries a wrong password or certificate until a timeout and reports only
the timeout, and a poll of a dead cluster looks like a poll of an empty topic.
"""

import random
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from weakref import WeakSet

from kafka import TopicPartition, errors
from kafka.future import Future
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector
from kafka.protocol.consumer import FetchResponse, HeartbeatResponse, SyncGroupResponse
from kafka.protocol.metadata import MetadataRequest

from features.errors import FlaglineError
from worker.config.kafka import KafkaConfig
from worker.stream.kafka.login import login_settings

GIVE_UP_SECONDS = 120
"""Only a new client goes back to the bootstrap servers, should the brokers have moved."""
GRACE_SECONDS = 2
"""Trouble that ends sooner, such as a closed idle connection, is no outage."""
ANSWER_SECONDS = 10

_DEFAULTS = {
    "client_id": "flagline",
    "bootstrap_timeout_ms": 10_000,
    "reconnect_backoff_max_ms": 2000,
    "allow_auto_create_topics": False,
    "metrics_enabled": False,
    "metadata_max_age_ms": 30_000,  # which is how soon added partitions are seen
    "connections_max_idle_ms": 180_000,  # Azure drops a connection in silence after 240 s
}
_LOGIN_ERRORS = (
    errors.SaslAuthenticationFailedError,
    errors.UnsupportedSaslMechanismError,
    errors.IllegalSaslStateError,
)
_LOGIN_KEYS = {"OAUTHBEARER": "[kafka.oauth]", "AWS_MSK_IAM": "the role's kafka-cluster:Connect"}
_LOGIN_SECONDS = 4
_MAX_FIRST_ANSWER_BYTES = 100_000_000


class KafkaUnavailable(FlaglineError):  # noqa: N818 - named like LedgerUnavailable
    """Kafka does not answer. Trying again later may help."""


class _Failure(NamedTuple):
    error: Exception
    since: float


def client_settings(config: KafkaConfig, own: Mapping[str, Any]) -> dict[str, Any]:
    """Our defaults, the servers and the login, under a consumer's or producer's `own` settings."""
    login = login_settings(config, own.get("sasl_mechanism"))
    return {**_DEFAULTS, **own, **login, "bootstrap_servers": list(config.bootstrap_servers)}


class Connection(KafkaConnectionManager):  # type: ignore[misc]
    """The sockets of one client. It notes the answers and failures that the library only logs.

    Making one blocks until a broker has answered. It raises `KafkaUnavailable` if none does, and
    `FlaglineError` for a wrong setting.
    """

    def __init__(self, **settings: Any) -> None:
        self.network = NetworkSelector(**settings)
        super().__init__(self.network, **settings)
        self.client = KafkaNetClient(self.network, self)
        self.answered_at = self.heartbeat_at = self._opened_at = time.monotonic()
        self._has_logged_in = False
        self.fenced = False
        """Whether another member of the group has taken our `group_instance_id`."""
        self._servers = ", ".join(settings["bootstrap_servers"])
        self._failures: dict[Any, _Failure] = {}
        """By node or partition, until it next answers well."""
        self._last_error: Exception | None = None
        self._watched: WeakSet[Any] = WeakSet()
        # The library drops this setting, so a mistyped topic would be created.
        self.cluster.config["allow_auto_create_topics"] = settings["allow_auto_create_topics"]
        try:
            self._bootstrap(settings["bootstrap_timeout_ms"])
            self._reach_a_broker(settings["bootstrap_timeout_ms"])
        except BaseException:
            self.client.close()
            raise

    def ask(self, request: Any) -> Any:
        """Any broker's answer. Raises `KafkaUnavailable`."""
        deadline = time.monotonic() + ANSWER_SECONDS
        while True:
            try:
                return self.run(lambda: self.wait_for(self.send(request), 1000 * ANSWER_SECONDS))
            except errors.KafkaError as error:
                if time.monotonic() > deadline:
                    raise self._explain(self._last_error or error) from None
                time.sleep(0.1)

    def refresh(self, topics: Iterable[str]) -> None:
        """Learn these topics' partitions and leaders anew, if a broker answers soon."""
        for topic in topics:
            self.cluster.add_topic(topic)
        with suppress(errors.KafkaError):
            self.run(lambda: self.wait_for(self.cluster.request_update(), 1000 * GRACE_SECONDS))

    def outage(self) -> str | None:
        """Why a client that keeps asking hears nothing. Raises once a new one should be made."""
        silence, error = time.monotonic() - self.answered_at, self._last_error
        if error and silence > GIVE_UP_SECONDS:
            raise self._explain(error)
        if error and silence > GRACE_SECONDS:
            return str(self._explain(error))
        if silence > self.config["request_timeout_ms"] / 1000:
            return (
                f"no answer for {silence:.0f} s: Kafka hangs, or the group waits for a lost member"
            )
        return None

    def fault_of(self, partition: Any) -> str | None:
        """Why a TopicPartition is out of reach, as far as is known."""
        name = f"partition {partition.partition} of {partition.topic}"
        leader = self.cluster.leader_for_partition(partition)
        if leader is None:
            return f"{name} does not exist, or this user may not see it"
        if (broker := self.cluster.broker_metadata(leader)) is None:
            return f"{name} has no leader; start a broker that holds a replica of it"
        if error := self._lasting(leader):
            return f"the leader of {name} is away: {_unreachable(broker, error)}"
        if error := self._lasting(partition):
            return f"{name} cannot be read ({error})"
        return None

    def get_connection(self, node_id: Any, **options: Any) -> Any:
        socket = super().get_connection(node_id, **options)
        if socket not in self._watched:
            self._watched.add(socket)
            socket.close_future.add_errback(self._note_failure, node_id, socket)
        return socket

    def send(self, request: Any, node_id: Any = None, **options: Any) -> Any:
        node_id = self.least_loaded_node() if node_id is None else node_id
        return super().send(request, node_id, **options).add_callback(self._note_answer, node_id)

    def maybe_raise_auth_failure(self, _node_id: Any) -> None:
        """The library would never again try a node that has once refused the login."""

    def _bootstrap(self, timeout_ms: float) -> None:
        # What answers may not be Kafka, and its first four bytes would be taken for a length.
        limit = self.config["receive_message_max_bytes"]
        self.config["receive_message_max_bytes"] = _MAX_FIRST_ANSWER_BYTES
        attempt = self.bootstrap_async(timeout_ms)
        if error := self._await_any([attempt], self.cluster.bootstrap_brokers(), timeout_ms):
            raise self._explain(error)
        self.config["receive_message_max_bytes"], self._has_logged_in = limit, True

    def _reach_a_broker(self, timeout_ms: float) -> None:
        """All later requests go to the addresses that the brokers advertise."""
        brokers = random.sample(self.cluster.brokers(), min(3, len(self.cluster.brokers())))
        attempts = [self.send(MetadataRequest(topics=[]), broker.node_id) for broker in brokers]
        error = self._await_any(attempts, brokers, timeout_ms)
        if error and not isinstance(error, _LOGIN_ERRORS):
            cause = _unreachable(brokers[0], error)
            raise KafkaUnavailable(f"Kafka at {self._servers} answers, but {cause}")

    def _await_any(
        self, attempts: list[Any], nodes: list[Any], timeout_ms: float
    ) -> Exception | None:
        """Gives an error once every node has failed. A refused login must last: one can pass."""
        deadline = time.monotonic() + timeout_ms / 1000
        while not any(map(Future.succeeded, attempts)):
            failures = [self._failures.get(node.node_id) for node in nodes]
            passing = time.monotonic() < self._opened_at + _LOGIN_SECONDS and any(
                failure and isinstance(failure.error, errors.SaslAuthenticationFailedError)
                for failure in failures
            )
            if all(map(Future.failed, attempts)) or (all(failures) and not passing):
                return self._last_error or attempts[0].exception
            if time.monotonic() > deadline:
                return self._last_error or errors.KafkaTimeoutError("no answer")
            self.network.poll(timeout_ms=50)
        return None

    def _note_answer(self, node_id: Any, response: Any) -> None:
        self.answered_at, self._last_error = time.monotonic(), None
        self._failures.pop(node_id, None)
        if isinstance(response, HeartbeatResponse | SyncGroupResponse):
            self.fenced |= response.error_code == errors.FencedInstanceIdError.errno
            if not response.error_code:
                self.heartbeat_at = self.answered_at
        elif isinstance(response, FetchResponse):
            for topic in response.responses:
                for data in topic.partitions:
                    partition = TopicPartition(topic.topic, data.partition_index)
                    if data.error_code:
                        self._remember(partition, errors.for_code(data.error_code)())
                    else:
                        self._failures.pop(partition, None)

    def _note_failure(self, node_id: Any, socket: Any, error: Exception) -> None:
        # A broker hangs up after refusing a login, and the library often loses the refusal then.
        greeted = socket.broker_version_data and not self._has_logged_in
        if greeted and socket.sasl_enabled and "socket disconnected" in str(error):
            error = errors.SaslAuthenticationFailedError("the broker hung up")
        self._last_error = error
        self._remember(node_id, error)

    def _remember(self, place: Any, error: Exception) -> None:
        earlier = self._failures.get(place)
        self._failures[place] = _Failure(error, earlier.since if earlier else time.monotonic())

    def _lasting(self, place: Any) -> Exception | None:
        failure = self._failures.get(place)
        return (
            failure.error if failure and time.monotonic() > failure.since + GRACE_SECONDS else None
        )

    def _explain(self, error: Exception) -> FlaglineError:
        servers, protocol = self._servers, self.config["security_protocol"]
        if "kafka.oauth" in str(error) and not isinstance(error, _LOGIN_ERRORS):
            return KafkaUnavailable(f"cannot log in to Kafka at {servers} ({error})")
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
            password = "sasl_plain_username and sasl_plain_password"
            keys = _LOGIN_KEYS.get(self.config["sasl_mechanism"], password)
            return FlaglineError(
                f"cannot log in to Kafka at {servers} ({error}); "
                f"check sasl_mechanism in [kafka.client], and {keys}"
            )
        also = "; it may also want an ssl_certfile" if protocol.endswith("SSL") else ""
        return KafkaUnavailable(
            f"cannot reach Kafka at {servers} ({error}); start it, or check "
            "kafka.bootstrap_servers and that security_protocol in [kafka.client] "
            f"(now {protocol}) is the listener's{also}"
        )


def _unreachable(broker: Any, error: Exception) -> str:
    return (
        f"broker {broker.node_id} cannot be reached at {broker.host}:{broker.port} ({error}); "
        "if it is up, set its advertised.listeners to an address that this host can reach"
    )
