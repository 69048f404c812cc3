"""The `[[rules]]` tables. What each condition means is in `worker/rules/conditions.py`."""

from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator

from worker.config.base import Section

PersonalData = Literal["phone", "email", "card", "iban"]
Values = tuple[str | bool | int | float, ...]

_NOT_CONDITIONS = ("name", "action", "strike", "phone_regions")
_NEED_HISTORY = ("author_comments", "author_strikes", "thread_strikes", "author_rate", "copies")


class Range(Section):
    """Both ends are excluded."""

    above: float | None = None
    below: float | None = None

    @model_validator(mode="after")
    def _holds_something(self) -> Self:
        if self.above is None and self.below is None:
            raise ValueError("needs above or below, such as { above = 3 }")
        if self.above is not None and self.below is not None and self.above >= self.below:
            raise ValueError("above must be less than below")
        return self

    def holds(self, values: Any) -> Any:
        """For a number or an array. NaN is in no range."""
        over = self.above is None or values > self.above
        return over & (self.below is None or values < self.below)


class Rate(Section):
    above: int = Field(ge=0, le=1000)
    seconds: int = Field(ge=1, le=86_400)


def _check_pattern(pattern: str) -> str:
    from features.patterns import check_pattern

    return check_pattern(pattern)


def _check_domain(domain: str) -> str:
    from features.links import domain_of

    return domain_of(domain)


def _check_region(region: str) -> str:
    from phonenumbers import SUPPORTED_REGIONS

    if region.upper() not in SUPPORTED_REGIONS:
        raise ValueError(f"{region!r} is not a two-letter country code, such as US or GB")
    return region.upper()


def _check_language(code: str) -> str:
    from features.language import LANGUAGES

    if code.lower() not in LANGUAGES:
        raise ValueError(f"{code!r} is not a language that Flagline tells: {', '.join(LANGUAGES)}")
    return code.lower()


def _read_fields(table: Any, outer: str = "") -> dict[str, Range | Values]:
    """TOML makes `user.role` a table within a table unless it is quoted."""
    if not isinstance(table, dict):
        raise ValueError('must be a table, such as { "user.role" = ["staff"] }')
    fields: dict[str, Range | Values] = {}
    for key, wanted in table.items():
        path = outer + key
        if not all(path.split(".")):
            raise ValueError(f"{path!r} is not a name, or names joined by dots")
        if not isinstance(wanted, dict):
            values = wanted if isinstance(wanted, list) else [wanted]
            if not (values and all(isinstance(value, str | int | float) for value in values)):
                raise ValueError(f"{path} needs a list of strings, numbers or booleans, or a range")
            fields[path] = tuple(values)
        elif wanted and not any(get_close_matches(k, Range.model_fields, 1, 0.8) for k in wanted):
            fields |= _read_fields(wanted, f"{path}.")
        else:
            try:
                fields[path] = Range.model_validate(wanted)
            except ValidationError:
                raise ValueError(f"{path} is not a range, such as {{ above = 3 }}") from None
    return fields


_Pattern = Annotated[str, AfterValidator(_check_pattern)]
_Domains = tuple[Annotated[str, AfterValidator(_check_domain)], ...]
_Languages = tuple[Annotated[str, AfterValidator(_check_language)], ...]
_Fields = Annotated[dict[str, Range | Values], BeforeValidator(_read_fields)]


class RuleConfig(Section):
    name: str = Field(min_length=1, max_length=100)
    action: Literal["allow", "review", "hide"]
    strike: bool = True
    phone_regions: tuple[Annotated[str, AfterValidator(_check_region)], ...] | None = None

    # The conditions, in the order in which they are tried: the cheapest first.
    pattern: _Pattern | None = None
    scores: dict[str, Range] | None = None
    author_comments: Range | None = None
    author_strikes: Range | None = None
    thread_strikes: Range | None = None
    author_rate: Rate | None = None
    copies: Rate | None = None
    fields: _Fields | None = None
    links: Range | None = None
    domains: _Domains | None = None
    domains_except: _Domains | None = None
    languages: _Languages | None = None
    languages_except: _Languages | None = None
    personal_data: tuple[PersonalData, ...] | None = None

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if not self.conditions:
            raise ValueError("has no condition, so it would apply to every comment")
        for key in ("scores", "fields", "languages", "personal_data"):
            if key in self.conditions and not getattr(self, key):
                raise ValueError(f"{key} is empty")
        for label, wanted in (self.scores or {}).items():
            if not all(0 <= end <= 1 for _, end in wanted if end is not None):
                raise ValueError(f"scores.{label} must be between 0 and 1")
        if self.action == "hide" and self.finds_people_at_risk:
            raise ValueError("self_harm never hides a comment; use review")
        return self

    @property
    def conditions(self) -> list[str]:
        return [key for key, value in self if value is not None and key not in _NOT_CONDITIONS]

    @property
    def needs_history(self) -> bool:
        return any(key in _NEED_HISTORY for key in self.conditions)

    @property
    def finds_people_at_risk(self) -> bool:
        wanted = (self.scores or {}).get("self_harm")
        return wanted is not None and wanted.above is not None
