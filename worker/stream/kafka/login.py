"""The logins that need more than settings: OAuth's client credentials, and AWS's identity."""

import base64
import time
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote_plus, urlencode
from urllib.request import Request, urlopen

import msgspec
from kafka.errors import KafkaConnectionError, SaslAuthenticationFailedError
from kafka.net.sasl.oauth import AbstractTokenProvider

from features.errors import FlaglineError, needs_extra
from worker.config.kafka import KafkaConfig, OAuthConfig

_TIMEOUT_SECONDS = 5
_MAX_REPLY_BYTES = 2**20


class _Token(msgspec.Struct):
    access_token: str
    expires_in: float = 300


class ClientCredentials(AbstractTokenProvider):  # type: ignore[misc]
    """Gets tokens as RFC 6749, section 4.4 says. kafka-python asks at each login."""

    def __init__(self, config: OAuthConfig) -> None:
        self._config = config
        self._token, self._renew_at = "", 0.0

    def token(self) -> str:
        if (now := time.monotonic()) >= self._renew_at:
            token = self._fetch()
            # The client logs in again at 85% of a token's life, and must not get the same one.
            self._token, self._renew_at = token.access_token, now + 0.75 * token.expires_in
        return self._token

    def extensions(self) -> dict[str, str]:
        return self._config.extensions

    def _fetch(self) -> _Token:
        config = self._config
        form = {"grant_type": "client_credentials"} | (
            {"scope": config.scope} if config.scope else {}
        )
        request = Request(config.token_url, urlencode(form).encode())
        login = f"{quote_plus(config.client_id)}:{quote_plus(config.client_secret)}".encode()
        request.add_unredirected_header(
            "Authorization", f"Basic {base64.b64encode(login).decode()}"
        )
        try:
            with urlopen(request, timeout=_TIMEOUT_SECONDS) as reply:
                return msgspec.json.decode(reply.read(_MAX_REPLY_BYTES), type=_Token, strict=False)
        except (OSError, HTTPException, ValueError) as error:
            refused = isinstance(error, HTTPError) and error.code in (400, 401, 403)
            kind = SaslAuthenticationFailedError if refused else KafkaConnectionError
            raise kind(f"kafka.oauth.token_url gave no token: {error}") from None


def login_settings(config: KafkaConfig, mechanism: str | None) -> dict[str, Any]:
    """What kafka-python needs for it. Raises `FlaglineError` for what it would call an outage."""
    if mechanism == "OAUTHBEARER":
        return {"sasl_oauth_token_provider": ClientCredentials(config.oauth)}
    if mechanism == "GSSAPI":
        with needs_extra("kerberos", "sasl_mechanism GSSAPI"):
            import gssapi  # noqa: F401
    if mechanism == "AWS_MSK_IAM":
        _require_aws_identity()
    return {}


def _require_aws_identity() -> None:
    with needs_extra("msk", "sasl_mechanism AWS_MSK_IAM"):
        from botocore.exceptions import BotoCoreError
        from botocore.session import Session

    try:
        session = Session()
        if not session.get_config_variable("region"):
            raise FlaglineError("AWS_MSK_IAM needs the cluster's region; set AWS_DEFAULT_REGION")
        if session.get_credentials() is None:
            raise FlaglineError("AWS_MSK_IAM found no AWS credentials; give the worker an IAM role")
    except BotoCoreError as error:
        raise FlaglineError(f"AWS_MSK_IAM cannot load the AWS credentials ({error})") from None
