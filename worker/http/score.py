"""Our own endpoints: a comment or an array of them to verdicts, and the policy in force."""

import json
import time
from itertools import repeat
from typing import cast

import msgspec

from worker.http.batcher import Batcher
from worker.http.replies import RefusalError
from worker.inputs import Comment, Parser, Rejection
from worker.inputs.events import RejectedError
from worker.inputs.formats.json import decode_leniently
from worker.messages.review import Levels
from worker.messages.verdicts import Verdict

PATH = "/v1/score"
POLICY_PATH = "/v1/policy"

_ARRAY = msgspec.json.Decoder(list[msgspec.Raw])


async def score(body: bytes, batcher: Batcher) -> Verdict | list[Verdict]:
    """Raises `RefusalError`; one bad comment refuses its whole array."""
    max_batch, parser = batcher.pipeline.config.serve.max_batch, batcher.parser
    body = body.removeprefix(b"\xef\xbb\xbf").lstrip()
    if body.startswith(b"["):
        return await batcher.verdicts(_parse(parser, _split(body, max_batch), "Comment {}"))
    return (await batcher.verdicts(_parse(parser, [body], "The comment")))[0]


class Policy(msgspec.Struct):
    """What is in force for a community."""

    community: str | None
    """Null if the config has no table for it, so that the global settings apply."""
    thresholds: dict[str, Levels]
    model: str
    policy: str


def policy(batcher: Batcher, community: str | None) -> Policy:
    rules = batcher.pipeline.policy
    scope = rules.scope(community)
    thresholds = {name: Levels(*levels) for name, levels in scope.thresholds.items()}
    return Policy(scope.name, thresholds, scope.model.id, rules.id)


def _split(array: bytes, max_batch: int) -> list[bytes]:
    try:
        items = _items(array, max_batch + 1)
    except RejectedError as error:
        raise RefusalError(400, f"The body is not a JSON array: {error.rejection.detail}") from None
    except RecursionError:
        raise RefusalError(400, "The body is nested too deeply") from None
    check_batch_size(len(items), max_batch)
    return [bytes(item) for item in items]


def _items(array: bytes, most: int) -> list[msgspec.Raw]:
    """At least the first `most`. As in a single comment, half an emoji or NaN is no fault."""
    try:
        return _ARRAY.decode(array)
    except msgspec.DecodeError:
        items = cast(list[object], decode_leniently(array))
        return [msgspec.Raw(json.dumps(item)) for item in items[:most]]


def check_batch_size(size: int, limit: int) -> None:
    if size > limit:
        raise RefusalError(413, f"The batch is over the limit of {limit:,} (serve.max_batch)")


def _parse(parser: Parser, records: list[bytes], name: str) -> list[Comment]:
    """A comment that is not posted yet has no id, so it gets its number, as a file's rows do."""
    comments = []
    for number, parsed in enumerate(parser.comments(records, repeat(time.time()), first_row=1), 1):
        if isinstance(parsed, Rejection):
            detail = {"reason": parsed.reason, "comment": number}
            raise RefusalError(400, f"{name.format(number)} is not valid: {parsed.detail}", detail)
        comments.append(parsed)
    return cast(list[Comment], comments)
