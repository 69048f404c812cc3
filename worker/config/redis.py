"""The `[redis]` and `[history]` sections."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import parse_qsl, urlsplit

from pydantic import AfterValidator, Field, SecretStr, model_validator

from worker.config.base import Section

_URL_OPTIONS = ("db", "ssl_ca_certs", "ssl_certfile", "ssl_keyfile", "ssl_cert_reqs")
_ESCAPING = "percent-encode a password in it, or use redis.password"


def _check_url(secret: SecretStr) -> SecretStr:
    text = secret.get_secret_value().strip()
    try:
        url = urlsplit(text)
        url.port  # noqa: B018 - parses it
    except ValueError:
        raise ValueError(f"has a bad host or port; {_ESCAPING}") from None
    if url.scheme not in ("redis", "rediss", "unix"):
        raise ValueError("must start with redis://, rediss:// (TLS) or unix://")
    is_plain = url.scheme == "unix" or re.fullmatch(r"/?[0-9]*/?", url.path)
    if url.fragment or "@" in url.query or not is_plain:
        raise ValueError(f"must look like redis://host:6379/0; {_ESCAPING}")
    options = dict(parse_qsl(url.query))
    if not options.keys() <= set(_URL_OPTIONS):
        raise ValueError(f"takes only these options: {', '.join(_URL_OPTIONS)}")
    if not options.get("db", "0").isdecimal():
        raise ValueError("its database must be a number")
    if options.get("ssl_cert_reqs", "none") not in ("none", "optional", "required"):
        raise ValueError("its ssl_cert_reqs must be none, optional or required")
    return SecretStr(text)


def _check_address(address: str) -> str:
    if not (match := re.fullmatch(r"[^/@\s]+:([0-9]{1,5})", address)) or int(match[1]) > 65535:
        raise ValueError("must be host:port")
    return address


class RedisConfig(Section):
    url: Annotated[SecretStr, AfterValidator(_check_url)] = SecretStr("redis://localhost:6379/0")
    username: str | None = None
    password: SecretStr | None = None
    tls_ca: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    cluster: bool = False
    sentinels: tuple[Annotated[str, AfterValidator(_check_address)], ...] = ()
    sentinel_master: str = "mymaster"
    sentinel_username: str | None = None
    sentinel_password: SecretStr | None = None
    prefix: str | None = Field(default=None, min_length=1)
    shards: int = Field(default=16, ge=1, le=256)
    timeout_seconds: float = Field(default=5, gt=0, le=3600)
    on_outage: Literal["wait", "skip"] = "wait"

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        url = urlsplit(self.url.get_secret_value())
        if self.cluster and self.sentinels:
            raise ValueError("choose cluster or sentinels, not both")
        if url.scheme == "unix" and (self.cluster or self.sentinels):
            raise ValueError("cluster and sentinels need a redis:// or rediss:// url")
        if self.cluster and url.path.strip("/0"):
            raise ValueError("a cluster has only database 0")
        wants_tls = self.tls_ca or self.tls_cert or self.tls_key or "ssl_" in url.query
        if wants_tls and url.scheme != "rediss":
            raise ValueError("TLS settings need a url that starts with rediss://")
        for key in ("tls_ca", "tls_cert", "tls_key"):
            if (path := getattr(self, key)) and not path.is_file():
                raise ValueError(f"{key} is not a file")
        return self


class HistoryConfig(Section):
    # A receipt's one byte of expiry can tell no more than 127 days apart.
    window_days: int = Field(default=7, ge=1, le=90)
    flag_days: int = Field(default=90, ge=1, le=3650)
