"""The `[input]` section: what the platform's comments look like."""

from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from features.markup import Markup
from worker.config.base import Section

Format = Literal["json", "avro", "protobuf"]
"""The modules of `worker/inputs/formats/`."""


def _check_path(path: str) -> str:
    if not all(path.split(".")):
        raise ValueError('must be a name, or names joined by dots such as "payload.body"')
    return path


def _check_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must start with http:// or https:// and name a host")
    if "@" in url:
        raise ValueError("must not hold a login; set username and password beside it")
    return url.rstrip("/")


FieldPath = Annotated[str, AfterValidator(_check_path)]
_OneOrMore = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])


class FieldsConfig(Section):
    """Where a record keeps each field of a comment."""

    id: FieldPath = "id"
    text: Annotated[tuple[FieldPath, ...], _OneOrMore, Field(min_length=1)] = ("text",)
    author_id: FieldPath = "author_id"
    thread_id: FieldPath = "thread_id"
    community: FieldPath = "community"
    created_at: FieldPath = "created_at"
    version: FieldPath = "version"
    deleted: FieldPath = "deleted"
    label: FieldPath = "label"

    @model_validator(mode="after")
    def _no_path_inside_another(self) -> Self:
        paths = [*self.paths().items(), *(("text", path) for path in self.text)]
        for outer, outer_path in paths:
            for inner, inner_path in paths:
                if inner_path.startswith(f"{outer_path}."):
                    raise ValueError(f"{inner} is read from inside {outer}; map {outer} as well")
        return self

    def paths(self) -> dict[str, str]:
        """The path of each field. Of several text fields, this has the first."""
        return dict(self) | {"text": self.text[0]}


class SchemaRegistryConfig(Section):
    url: Annotated[str, AfterValidator(_check_url)] | None = None
    username: str | None = None
    password: SecretStr | None = None
    token: SecretStr | None = None
    tls_ca: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    timeout_seconds: float = Field(default=5, gt=0, le=60)


class InputConfig(Section):
    format: Format = "json"
    envelope: Literal["debezium"] | None = None
    only: dict[
        FieldPath, Annotated[tuple[bool | int | str, ...], _OneOrMore, Field(min_length=1)]
    ] = Field(default={})
    anonymous_authors: tuple[str, ...] = ("[deleted]", "0")
    markup: Markup = "plain"
    fields: FieldsConfig = FieldsConfig()
    schema_registry: SchemaRegistryConfig = SchemaRegistryConfig()
