"""Google's batch format: whole HTTP requests, and their replies, as the parts of a MIME message."""

import re
import secrets
from collections.abc import Sequence
from http import HTTPStatus
from typing import NamedTuple

from starlette.responses import Response

from worker.http.batcher import Batcher
from worker.http.perspective.analyze import analyze
from worker.http.perspective.discovery import method_path
from worker.http.replies import RefusalError, json_reply

MAX_REPLY_BYTES = 32 * 2**20  # spans of short sentences make a reply far larger than its request

# The `email` package recurses into nested parts, and raises on some malformed headers.
_BOUNDARY = re.compile(r'boundary="?([^";]{1,70})', re.IGNORECASE)
_BLANK_LINE = re.compile(rb"\r?\n\r?\n")
_CONTENT_ID = re.compile(
    rb"^content-id: *<([ -;=?-~\r\n\t]{0,1000})>", re.IGNORECASE | re.MULTILINE
)
_REQUEST_LINE = re.compile(rb"POST ([!->@-~]+)\??([!-~]*)")


class Part(NamedTuple):
    id: str
    path: str
    body: bytes


def first_query(start: bytes) -> bytes:
    """That of the first request, where Google's clients put the key."""
    line = _REQUEST_LINE.search(start)
    return line[2] if line else b""


def split_parts(content_type: str, body: bytes, most: int) -> list[Part]:
    """The first `most` requests. Raises `RefusalError` if there is none, or one is malformed."""
    boundary = _BOUNDARY.search(content_type)
    pieces = (b"\n" + body).split(f"\n--{boundary[1]}".encode(), most + 1)[1:-1] if boundary else []
    if not pieces:
        raise RefusalError(400, "A batch must be multipart/mixed, with at least one request")
    return [_part(piece, number) for number, piece in enumerate(pieces, 1)]


def _part(piece: bytes, number: int) -> Part:
    match _BLANK_LINE.split(piece, 2):
        case [mime_head, http_head, body] if line := _REQUEST_LINE.match(http_head):
            found = _CONTENT_ID.search(mime_head)
            unfolded = b" ".join(found[1].split()) if found else b"%d" % number
            return Part(unfolded.decode(), line[1].decode(), body)
    raise RefusalError(400, f"Part {number} of the batch is not a POST request with a body")


async def answer(parts: Sequence[Part], batcher: Batcher) -> Response:
    """One reply for each part, in turn, so that other requests are served in between."""
    boundary = f"batch_{secrets.token_hex(16)}"
    body = bytearray()
    for part in parts:
        reply = await _reply(part, batcher)
        lines = [
            f"--{boundary}",
            "Content-Type: application/http",
            f"Content-ID: <response-{part.id}>",
            "",
            f"HTTP/1.1 {reply.status_code} {HTTPStatus(reply.status_code).phrase}",
            "Content-Type: application/json",
        ]
        body += "\r\n".join(lines).encode() + b"\r\n\r\n" + reply.body + b"\r\n"
        if len(body) > MAX_REPLY_BYTES:
            message = f"The reply is over the limit of {MAX_REPLY_BYTES:,} bytes; send fewer parts"
            raise RefusalError(413, message)
    body += f"--{boundary}--\r\n".encode()
    return Response(memoryview(body), media_type=f"multipart/mixed; boundary={boundary}")


async def _reply(part: Part, batcher: Batcher) -> Response:
    if part.path != method_path("analyze"):
        return RefusalError(404, "A batch can hold only comments:analyze").reply()
    try:
        return json_reply(await analyze(part.body, batcher))
    except RefusalError as refusal:
        return refusal.reply()
