"""Phone, payment card and bank account numbers in a text.

A loose pattern finds the runs of digits that are long enough. Libraries decide what they are.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice

import phonenumbers
from phonenumbers import Leniency, PhoneMetadata, PhoneNumberMatcher
from stdnum import iban, luhn

from features.markup.rendered import Span

USUAL_REGIONS = tuple(
    "US GB DE FR ES IT NL PL PT RU TR BR MX AR IN ID KR JP CN AU ZA NG EG SA PH".split()
)
MOST_NUMBERS = 100

_NUMBER = re.compile(r"\d(?:[\s.()/\-‐-―]{0,3}\d){7,}")
has_long_number = _NUMBER.search
_DIGITS = re.compile(r"\d+")
_DATE = re.compile(r"(?<!\d)((19|20)\d\d([-/.])\d\d?\3\d\d?|\d\d?([-/.])\d\d?\4(19|20)\d\d)(?!\d)")
_IN_A_LINK = re.compile(r"(://|www\.)\S*$")
_IBAN = re.compile(r"\b[A-Za-z]{2}\d\d(?:[ -]?[A-Za-z0-9]){11,30}")
_CARD_STARTS = re.compile(r"4|5[1-5]|2[2-7]|3[04-8]|6[0245]")
_MARGIN = 3  # the matcher wants to see "+(" before a number, and what follows it


def phones(text: str, regions: Sequence[str] = USUAL_REGIONS) -> Iterator[Span]:
    """Numbers with a country code, and those written as they are dialled within `regions`."""
    for number in _numbers(text):
        start = max(number.start() - _MARGIN, 0)
        around = _DATE.sub(lambda date: " " * len(date[0]), text[start : number.end() + 1][:200])
        digits = sum(map(str.isdigit, around))
        for region in ("ZZ", *regions):
            if digits >= _fewest_digits(region) and (found := _phones_of(region, around)):
                yield from ((start + match.start, start + match.end) for match in found)
                break


def cards(text: str) -> Iterator[Span]:
    for number in _numbers(text):
        groups = list(islice(_DIGITS.finditer(text, *number.span()), 40))
        for first, opening in enumerate(groups):  # an expiry date or a code may stand beside it
            digits = ""
            for group in groups[first : first + 5]:
                if len(group[0]) < 4 and len(digits) < 16:
                    break
                digits += group[0]
                if 14 <= len(digits) <= 19 and _CARD_STARTS.match(digits) and luhn.is_valid(digits):
                    yield opening.start(), group.end()


def ibans(text: str) -> Iterator[Span]:
    for found in islice(_IBAN.finditer(text), MOST_NUMBERS):
        # The pattern runs on into the next words, so each word's end is tried.
        for word in re.finditer(r"\w+", found[0]):
            if word.end() >= 15 and iban.is_valid(found[0][: word.end()], check_country=False):
                yield found.start(), found.start() + word.end()
                break


FINDERS: dict[str, Callable[[str], Iterator[Span]]] = {"card": cards, "iban": ibans}


def _numbers(text: str) -> Iterator[re.Match[str]]:
    """Links are full of long ids."""
    for number in islice(_NUMBER.finditer(text), MOST_NUMBERS):
        if not _IN_A_LINK.search(text, max(number.start() - 300, 0), number.start()):
            yield number


def _phones_of(region: str, text: str) -> list[phonenumbers.PhoneNumberMatch]:
    return list(PhoneNumberMatcher(text, region, Leniency.STRICT_GROUPING, max_tries=4))


@cache
def _fewest_digits(region: str) -> int:
    """Of a mobile number. Shorter landline numbers would match too many other things."""
    metadata = PhoneMetadata.metadata_for_region(region)
    return min(metadata.mobile.possible_length) if metadata and metadata.mobile else 0
