"""What both of Perspective's methods demand of a request."""

import re

from worker.config import Config
from worker.http.perspective.wire import CommentRequest, invalid

MAX_TEXT_BYTES = 20_480

# Any other score is offered under its own name in capitals.
ATTRIBUTES = {
    "TOXICITY": "toxic",
    "SEVERE_TOXICITY": "severe_toxic",
    "INSULT": "insult",
    "PROFANITY": "obscene",
    "THREAT": "threat",
    "IDENTITY_ATTACK": "identity_attack",
}
_NAME = re.compile(r"([A-Z][A-Z0-9_]*?)(?:_EXPERIMENTAL)?(?:@[0-9]{1,9})?")


def label_of(attribute: str) -> str:
    """Our name for an attribute, which may carry a version or `_EXPERIMENTAL`. Empty if none."""
    name = _NAME.fullmatch(attribute[:200])
    return ATTRIBUTES.get(name[1], name[1].lower()) if name else ""


def attribute_of(label: str) -> str:
    return next((name for name, ours in ATTRIBUTES.items() if ours == label), label.upper())


def check_text(request: CommentRequest, config: Config) -> None:
    """Raise `RefusalError` unless the comment's text can be scored."""
    size = len(request.comment.text.encode())
    if not size:
        raise invalid("Comment must be non-empty.", "COMMENT_EMPTY")
    if size > MAX_TEXT_BYTES:
        message = f"Comment text too long: {size} bytes, and the limit is {MAX_TEXT_BYTES}."
        raise invalid(message, "COMMENT_TOO_LONG")
    if request.comment.type == "HTML" and config.input.markup != "html":
        raise invalid('Only PLAIN_TEXT comments are supported, unless input.markup is "html".')


def asked_languages(request: CommentRequest) -> list[str]:
    asked = [request.languages] if isinstance(request.languages, str) else request.languages
    return asked if any(asked) else []


def supports(config: Config, languages: list[str]) -> bool:
    """Whether the model has one of them, if there are any."""
    supported = set(map(_without_region, config.serve.languages))
    return not (languages and supported.isdisjoint(map(_without_region, languages)))


def _without_region(language: str) -> str:
    return language.replace("_", "-").partition("-")[0].lower()
