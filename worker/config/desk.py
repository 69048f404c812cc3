"""The `[desk]` section."""

import re
from base64 import b64decode
from ipaddress import ip_network
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr, model_validator

from worker.config.base import Section

_MIN_SECRET_BYTES = 24


def _check_database(url: SecretStr) -> SecretStr:
    if not re.match(
        r"sqlite:///(?!:memory:).|postgres(ql)?(\+psycopg)?://", url.get_secret_value()
    ):
        raise ValueError("must be sqlite:///FILE or postgresql://USER:PASSWORD@HOST/DATABASE")
    return url


def _check_web_address(url: str) -> str:
    if not re.match(r"https?://[^/\s]\S*$", url):
        raise ValueError("must be an address that starts with https:// or http://")
    return url


def _check_webhook_url(url: SecretStr) -> SecretStr:
    try:
        _ = urlsplit(_check_web_address(url.get_secret_value())).port
    except ValueError:
        raise ValueError("must be an address such as https://example.com/hooks") from None
    return url


def _check_link(template: str) -> str:
    if not re.search(r"\{[^{}]+\}", _check_web_address(template)):
        raise ValueError("must name a field in braces, such as https://example.com/c/{id}")
    return template


def _check_secret(secret: SecretStr) -> SecretStr:
    try:
        key = b64decode(secret.get_secret_value().removeprefix("whsec_"), validate=True)
    except ValueError:
        key = b""
    if len(key) < _MIN_SECRET_BYTES:
        raise ValueError(
            f"must be {_MIN_SECRET_BYTES} or more random bytes in Base64: openssl rand -base64 32"
        )
    return secret


def _check_network(network: str) -> str:
    try:
        return str(ip_network(network, strict=False))
    except ValueError:
        raise ValueError("must be an address or a network, such as 10.0.0.0/8") from None


class WebhookConfig(Section):
    url: Annotated[SecretStr, AfterValidator(_check_webhook_url)] | None = None
    secret: Annotated[SecretStr, AfterValidator(_check_secret)] | None = None

    @model_validator(mode="after")
    def _check_both(self) -> Self:
        if bool(self.url) != bool(self.secret):
            raise ValueError("url and secret need each other")
        return self


class DeskConfig(Section):
    """The moderators' pages and their database."""

    database: Annotated[SecretStr, AfterValidator(_check_database)] = SecretStr(
        "sqlite:///flagline.db"
    )
    host: str = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=8090, ge=0, le=65535)
    comment_url: Annotated[str, AfterValidator(_check_link)] | None = None
    grounds: dict[Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,39}$")], str] = Field(default={})
    text_days: float = Field(default=90, gt=0)
    undo_seconds: float = Field(default=10, ge=0, le=600)
    login_hours: float = Field(default=12, gt=0, le=24 * 365)
    trusted_proxies: tuple[Annotated[str, AfterValidator(_check_network)], ...] = ()
    user_header: Annotated[str, Field(pattern=r"^[A-Za-z0-9-]+$")] | None = None
    webhook: WebhookConfig = WebhookConfig()

    @model_validator(mode="after")
    def _check_proxy(self) -> Self:
        if self.user_header and not self.trusted_proxies:
            raise ValueError("user_header needs trusted_proxies, or anyone could send that header")
        return self
