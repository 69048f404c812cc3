"""Who may call the API, and how much they may send."""

import hashlib
import hmac
import re
from collections.abc import Callable, Iterator
from ipaddress import ip_address
from urllib.parse import unquote_to_bytes

from starlette.requests import ClientDisconnect, Request

from worker.config.serve import ServeConfig
from worker.http.replies import RefusalError

KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key")
_START_BYTES = 4096
_KEY_IN_QUERY = re.compile(rb"(?:^|&)key=([^&]+)")


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Gate:
    """With keys, admits those who have one. Without, the server is on loopback: see `server`."""

    def __init__(self, config: ServeConfig) -> None:
        self._keys = [_digest(key.get_secret_value().encode()) for key in config.api_keys]
        self._origins = config.cors_origins

    def admit(self, request: Request, inner_query: bytes = b"") -> None:
        """Raise `RefusalError` unless the caller may use the API.

        `inner_query` is that of a request inside a batch, where Google's clients put the key.
        """
        if self._keys:
            offered = [_digest(key) for key in _offered_keys(request, inner_query)]
            # A sum, since `any` would stop at the key that matches.
            if not sum(hmac.compare_digest(one, key) for one in offered for key in self._keys):
                problem = "API key not valid" if offered else "API key missing"
                raise RefusalError(401, f"{problem}: send one as ?key= or in the X-Api-Key header")
        elif not self._trusts_origin(request):
            raise RefusalError(403, "This page's origin is not in serve.cors_origins")

    def _trusts_origin(self, request: Request) -> bool:
        """Without keys, any site open in a browser on this machine could otherwise post decisions.

        Only browsers send `Origin`. Our own page must also come from a loopback name, since a
        site can point its own name at 127.0.0.1.
        """
        origin = request.headers.get("origin")
        if origin is None or origin in self._origins or "*" in self._origins:
            return True
        own = request.base_url
        return origin == f"http://{own.netloc}" and is_loopback(own.hostname or "")


async def read_body(
    request: Request, limit: int, check_start: Callable[[bytes], None] | None = None
) -> bytes:
    """The whole body. Raises `RefusalError` as soon as it is known to be over the limit.

    `check_start` sees the first few kilobytes before any more is read.
    """
    body = bytearray()
    declared = int(request.headers.get("content-length", 0))
    if declared <= limit:
        try:
            async for chunk in request.stream():  # the last one is empty
                body += chunk
                if check_start and (len(body) >= _START_BYTES or not chunk):
                    check_start(bytes(body[:_START_BYTES]))
                    check_start = None
                if len(body) > limit:
                    break
            else:
                return bytes(body)
        except ClientDisconnect:
            raise RefusalError(400, "The connection closed before the body's end") from None
    raise RefusalError(413, f"The body is over the limit of {limit:,} bytes (serve.max_body_bytes)")


def _offered_keys(request: Request, inner_query: bytes) -> Iterator[bytes]:
    for query in (request.scope["query_string"], inner_query):
        if found := _KEY_IN_QUERY.search(query):
            yield unquote_to_bytes(found[1])  # leaves a "+", since no key has spaces
    for name, value in request.scope["headers"]:
        if value and name.decode("latin-1") in KEY_HEADERS:
            yield value.rpartition(b" ")[2]  # after "Bearer", if that is there


def _digest(key: bytes) -> bytes:
    """Digests are all one length, so the time to compare them says nothing about a key's."""
    return hashlib.sha256(key).digest()
