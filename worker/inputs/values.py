"""A comment's fields from the values that JSON and spreadsheets hold. `None` is a missing value.

Each reader takes the field's name for its message, and raises `RejectedError`.
"""

import re
from contextlib import suppress
from typing import Any

from worker.inputs.events import MAX_ID_CHARS, MAX_TEXT_CHARS, MAX_VERSION, RejectedError

SURROGATE = re.compile(r"[\ud800-\udfff]")
_MYSQL_NO_TIME = ("0000-00-00", "0000-00-00 00:00:00")
NO_VALUE = {"", "-", "na", "n/a", "#n/a", "nan", "nat", "none", "null", "\\n", *_MYSQL_NO_TIME}
"""How a missing label, time, version or flag is written, in lower case."""

# Spreadsheets write TRUE and FALSE in their own language.
_YES = ("1", "true", "t", "yes", "y", "wahr", "vrai", "verdadero", "ja", "oui")
_NO = ("0", "false", "f", "no", "n", "falsch", "faux", "falso", "nein", "non")
_FLAGS = dict.fromkeys(_YES, 1.0) | dict.fromkeys(_NO, 0.0)
_LABELS: dict[Any, float] = {
    **dict.fromkeys((1, *_YES, "toxic", "abusive", "offensive"), 1.0),
    **dict.fromkeys((0, *_NO, "clean", "ok", "not toxic", "non toxic", "nontoxic"), 0.0),
}
_JSON_TYPES = {
    bool: "true or false",
    int: "a number",
    float: "a number",
    str: "a string",
    list: "an array",
    dict: "an object",
    type(None): "null",
}


def wrong_type(name: str, wanted: str, value: object) -> RejectedError:
    found = _JSON_TYPES.get(type(value), "something else")
    return RejectedError("wrong_type", f"{name} must be {wanted}, not {found}")


def is_missing(value: object) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in NO_VALUE)


def spelled(value: object) -> str:
    """One form for what JSON, a table's cell and the config may each write in their own way."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = str(value)
    return text.lower() if text in ("True", "False", "TRUE", "FALSE") else text


def writable(value: Any) -> Any:
    """The value, such that JSON in UTF-8 can hold it."""
    if isinstance(value, str):
        return value if value.isascii() else SURROGATE.sub("\ufffd", value)
    if isinstance(value, list):
        return list(map(writable, value))
    if isinstance(value, dict):
        return {writable(key): writable(inner) for key, inner in value.items()}
    return value


def read_text(name: str, value: object) -> str:
    if value is None:
        raise RejectedError("missing_field", f"{name} is missing")
    if not isinstance(value, str):
        raise wrong_type(name, "a string", value)
    if len(value) > MAX_TEXT_CHARS:
        detail = f"{name} has {len(value):,} characters; the limit is {MAX_TEXT_CHARS:,}"
        raise RejectedError("too_large", detail)
    # Half an emoji is what JavaScript leaves when it cuts a string. It must not excuse the rest.
    text: str = writable(value)
    return text


def read_id(name: str, value: object) -> str | None:
    if value is None or value == "":
        return None
    if type(value) is str and value.isascii() and len(value) <= MAX_ID_CHARS:
        return value
    if isinstance(value, float):
        if abs(value) >= 2**53:
            raise RejectedError("invalid_value", f"{name} has lost digits; send it as a string")
        return str(int(value) if value.is_integer() else value)
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise wrong_type(name, "a string or a number", value)
    text = str(value)
    if len(text) > MAX_ID_CHARS:
        raise RejectedError("too_large", f"{name} is over the limit of {MAX_ID_CHARS} characters")
    if not text.isascii() and SURROGATE.search(text):
        raise RejectedError("invalid_value", f"{name} holds a lone surrogate")
    return text


def read_version(name: str, value: object) -> int | None:
    if is_missing(value):
        return None
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise wrong_type(name, "a whole number", value)
    number = _number(value)
    if number is None or not 0 <= number <= MAX_VERSION or number % 1:
        raise RejectedError("invalid_value", f"{name} must be a whole number from 0 to 2^53")
    return int(number)


def read_flag(name: str, value: object) -> bool:
    if is_missing(value):
        return False
    number = _number(value, _FLAGS)
    if number not in (0, 1):
        raise wrong_type(name, "true or false", value)
    return number == 1


def read_label(name: str, value: object) -> float | None:
    """From 0 to 1. A fraction is the share of raters who said yes."""
    if isinstance(value, str | int) and value in _LABELS:
        return _LABELS[value]
    if is_missing(value):
        return None
    number = _number(value, _LABELS)
    if number is None or not 0 <= number <= 1:
        raise RejectedError("invalid_value", f"{name} must be 0 or 1, yes or no, or true or false")
    return float(number)


def read_share(name: str, value: object) -> float | None:
    if value is None:
        return None
    number = _number(value)
    if number is None or not 0 < number <= 1:
        raise RejectedError("invalid_value", f"{name} must be above 0, and at most 1")
    return float(number)


def _number(value: object, words: dict[str, float] | None = None) -> float | None:
    if isinstance(value, int | float):
        return value
    if isinstance(value, str):
        word = value.strip().lower().replace("_", " ").replace("non-", "non ")
        if words and word in words:
            return words[word]
        with suppress(ValueError):
            return float(word.replace(",", "."))
    return None
