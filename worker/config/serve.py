"""The `[serve]` section."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, SecretStr

from worker.config.base import Section

_SHIPPED_LANGUAGES = tuple("en ar de es fr hi id it ko nl pl pt ru tr".split())


def _check_key(key: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[!-~]+", key.get_secret_value()):
        raise ValueError("a key must be ASCII without spaces, and not empty")
    return key


def _check_origin(origin: str) -> str:
    """An origin as browsers spell it: lower case, with no slash at the end."""
    origin = origin.lower().removesuffix("/")
    if not re.fullmatch(r"\*|[a-z-]+://[^/\s*]+", origin):
        raise ValueError('an origin is a scheme and a host, such as "https://example.com", or "*"')
    return origin


class ServeConfig(Section):
    """The HTTP service."""

    host: str = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=8080, ge=0, le=65535)
    api_keys: tuple[Annotated[SecretStr, AfterValidator(_check_key)], ...] = ()
    cors_origins: tuple[Annotated[str, AfterValidator(_check_origin)], ...] = ()
    languages: tuple[str, ...] = Field(default=_SHIPPED_LANGUAGES, min_length=1)
    max_body_bytes: int = Field(default=4 * 2**20, ge=1)
    max_batch: int = Field(default=1000, ge=1)
