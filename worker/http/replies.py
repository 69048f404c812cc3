"""JSON replies, and the one error body of every endpoint, which is Google's."""

from typing import Any

import msgspec
from starlette.responses import Response

_STATUS_NAMES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    408: "DEADLINE_EXCEEDED",
    503: "UNAVAILABLE",
}
_MAX_MESSAGE_LENGTH = 500  # a message may quote a name from the request, of any length


class Error(msgspec.Struct):
    """Why a request was refused."""

    code: int
    message: str
    status: str
    details: list[dict[str, Any]]


class ErrorBody(msgspec.Struct):
    """The body of every reply that is not a success."""

    error: Error


class RefusalError(Exception):
    """A request that gets no result. The message names the cause; it goes only to the client."""

    def __init__(
        self, code: int, message: str, *details: dict[str, Any], status: str | None = None
    ) -> None:
        super().__init__(message)
        status = status or _STATUS_NAMES.get(code, "INVALID_ARGUMENT")
        self.error = Error(code, message[:_MAX_MESSAGE_LENGTH], status, list(details))

    def reply(self) -> Response:
        reply = json_reply(ErrorBody(self.error), self.error.code)
        if self.error.code == 401:
            reply.headers["WWW-Authenticate"] = 'Bearer realm="flagline"'
        return reply


def json_reply(content: object, code: int = 200) -> Response:
    return Response(msgspec.json.encode(content), code, media_type="application/json")
