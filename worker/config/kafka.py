"""The `[kafka]` section."""

from datetime import UTC, datetime
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from worker.config.base import Section

Topic = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")]

# Client settings that delivery depends on, and why a user cannot have them.
_RESERVED = {
    "bootstrap_servers": "use kafka.bootstrap_servers",
    "group_id": "use kafka.group_id",
    "auto_offset_reset": "use kafka.start_from",
    "max_poll_records": "use kafka.batch_records",
    "enable_auto_commit": "the worker commits only what it has delivered",
    "sasl_oauth_token_provider": "use [kafka.oauth]",
    "transactional_id": "the worker uses no transactions",
    **dict.fromkeys(
        ["key_serializer", "value_serializer", "key_deserializer", "value_deserializer"],
        "the worker reads and writes bytes",
    ),
}
_CHOICES = {
    "acks": ("all", -1, 1),  # with 0, a lost verdict would go unnoticed
    "security_protocol": ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"),
    "sasl_mechanism": (
        *("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"),
        *("OAUTHBEARER", "AWS_MSK_IAM", "GSSAPI"),
    ),
    "compression_type": ("gzip", "snappy", "lz4", "zstd"),
    "partition_assignment_strategy": ("range", "roundrobin", "cooperative-sticky"),
}


def _check_address(address: str) -> str:
    host, colon, port = address.rpartition(":")
    has_port = colon and not address.endswith("]")
    if "/" in address or "@" in address or (has_port and not (host and _is_port(port))):
        raise ValueError("must be host:port, with no scheme such as kafka://")
    return address


def _is_port(text: str) -> bool:
    return text.isdecimal() and 0 < int(text) < 65536


class OAuthConfig(Section):
    """Client credentials, for the mechanism OAUTHBEARER."""

    token_url: str = Field(default="", pattern=r"^(https?://\S+)?$")
    client_id: str = ""
    client_secret: str = Field(default="", repr=False)
    scope: str = ""
    extensions: dict[str, str] = Field(default={})


class KafkaConfig(Section):
    bootstrap_servers: tuple[Annotated[str, AfterValidator(_check_address)], ...] = Field(
        default=("localhost:9092",), min_length=1
    )
    group_id: str = Field(default="flagline", min_length=1)
    comments_topic: Topic = "comments"
    flags_topic: Topic = "flags"
    dead_letter_topic: Topic = "comments.dead"
    decisions_topic: Topic | None = None
    review_topic: Topic | None = None
    publish: Literal["flagged", "all"] = "flagged"
    start_from: Literal["earliest", "latest"] | datetime = "earliest"
    batch_records: int = Field(default=10_000, ge=1, le=50_000)
    batch_wait_ms: int = Field(default=50, ge=0, le=1000)
    oauth: OAuthConfig = OAuthConfig()
    client: dict[str, Any] = Field(default={}, repr=False)
    consumer: dict[str, Any] = Field(default={}, repr=False)
    producer: dict[str, Any] = Field(default={}, repr=False)

    @property
    def topics(self) -> dict[str, str]:
        """Each topic in use, by the key that names it."""
        keys = [key for key in type(self).model_fields if key.endswith("_topic")]
        return {key: topic for key in keys if (topic := getattr(self, key))}

    @property
    def input_topics(self) -> list[str]:
        return [topic for topic in (self.comments_topic, self.decisions_topic) if topic]

    @field_validator("start_from", mode="wrap")
    @classmethod
    def _read_start(cls, value: object, read: ValidatorFunctionWrapHandler) -> Any:
        try:
            start = read(value)
        except ValidationError:
            raise ValueError(
                'must be "earliest", "latest" or a time such as 2027-01-02T10:00:00Z'
            ) from None
        if isinstance(start, datetime) and start.tzinfo is None:
            return start.replace(tzinfo=UTC)
        return start

    @field_validator("client", "consumer", "producer")
    @classmethod
    def _check_settings(cls, settings: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        for key, value in settings.items():
            _check_setting(str(info.field_name), key, value)
        if version := settings.get("api_version"):
            return settings | {"api_version": _read_version(version)}
        return settings

    @model_validator(mode="after")
    def _check_topics_differ(self) -> Self:
        keys: dict[str, str] = {}
        for key, topic in self.topics.items():
            if (other := keys.setdefault(topic, key)) != key:
                raise ValueError(f"{other} and {key} must be different topics")
        return self

    @model_validator(mode="after")
    def _check_login(self) -> Self:
        for settings in (self.client | self.consumer, self.client | self.producer):
            protocol, mechanism = settings.get("security_protocol"), settings.get("sasl_mechanism")
            if str(protocol).startswith("SASL") != bool(mechanism):
                raise ValueError(
                    "sasl_mechanism and a security_protocol of SASL_SSL or SASL_PLAINTEXT "
                    "need each other"
                )
            oauth = self.oauth.token_url, self.oauth.client_id, self.oauth.client_secret
            if mechanism == "OAUTHBEARER" and not all(oauth):
                raise ValueError(
                    "OAUTHBEARER needs token_url, client_id and client_secret in [kafka.oauth]"
                )
            if mechanism == "AWS_MSK_IAM" and protocol != "SASL_SSL":
                raise ValueError("AWS_MSK_IAM needs a security_protocol of SASL_SSL")
            if str(mechanism).startswith(("PLAIN", "SCRAM")):
                for key in ("sasl_plain_username", "sasl_plain_password"):
                    if not isinstance(settings.get(key), str):
                        raise ValueError(f"{mechanism} needs {key}, as a string")
        return self


def _check_setting(table: str, key: str, value: object) -> None:
    from kafka import KafkaConsumer, KafkaProducer

    consumer, producer = KafkaConsumer.DEFAULT_CONFIG, KafkaProducer.DEFAULT_CONFIG
    defaults = {"client": consumer | producer, "consumer": consumer, "producer": producer}[table]
    if key in _RESERVED:
        raise ValueError(f"{key} cannot be set: {_RESERVED[key]}")
    if key not in defaults:
        guesses = get_close_matches(key.replace(".", "_"), defaults, n=1)
        hint = f"; did you mean {guesses[0]}?" if guesses else ""
        raise ValueError(f"{key} is not a {table} setting of kafka-python{hint}")
    if key == "enable_idempotence" and value is True:
        raise ValueError(f"{key} cannot be true: the worker delivers at least once")
    if key in _CHOICES:
        if value not in _CHOICES[key]:
            raise ValueError(f"{key} must be one of {', '.join(map(str, _CHOICES[key]))}")
    elif isinstance(defaults[key], bool):
        if not isinstance(value, bool):
            raise ValueError(f"{key} must be true or false, without quotes")
    elif isinstance(defaults[key], int | float) and not isinstance(value, int | float):
        raise ValueError(f"{key} must be a number, without quotes")


def _read_version(version: object) -> tuple[int, ...]:
    parts = version if isinstance(version, list | tuple) else str(version).split(".")
    try:
        return tuple(int(part) for part in parts)
    except (TypeError, ValueError):
        raise ValueError("api_version must be a list such as [2, 8]") from None
