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
MOST_NATIONAL_NUMBERS = 10  # each is tried in every region

_NUMBER = re.compile(r"\d(?:[\s.()/\-‐-―]{0,3}\d){7,}")
has_long_number = _NUMBER.search
_DIGITS = re.compile(r"\d+")
_YEAR, _OCTET = r"(?:19|20)\d\d", r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_OTHER_NUMBER = re.compile(
    rf"(?<!\d)({_YEAR}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3{_YEAR}|{_YEAR} ?[-–] ?{_YEAR}"
    rf"|(?<![+\d]\.)(?<!\+){_OCTET}(\.{_OCTET}){{3}}(?!\.\d))(?!\d)"
)
"""A date, a range of years, or an IP address."""
_IN_A_LINK = re.compile(r"(://|www\.)[!-~]*$")
_IBAN = re.compile(r"\b[A-Za-z]{2}\d\d(?:[ -]?[A-Za-z0-9]){11,30}")
_CARD_STARTS = re.compile(r"4|5[1-5]|2[2-7]|3[04-8]|6[0245]")
_PREFIX = re.compile(r"(\+ ?)?\(?\+?$")
_INSIDE_AN_ID = re.compile(
    r"((?i:isbn)[-:\d ]*|[#_]|\d[a-zA-Z]+|(?<![a-zA-Z])([a-zA-Z]{1,2}|[a-f]+))$"
)
_NO_PHONE = re.compile(r"\d\.\d{6,}|\d{1,3}([. ]\d{3})*[. ]000|\d{5}-\d{4}|[1-9]\d{7,8}")
"""A fraction, a round sum, a ZIP code, or too few digits to tell from an order's number."""


def phones(text: str, regions: Sequence[str] = USUAL_REGIONS) -> Iterator[Span]:
    """Numbers with a country code, and those written as they are dialled within `regions`."""
    national = 0
    for number in _numbers(text):
        prefix = _PREFIX.search(text, max(number.start() - 3, 0), number.start())
        start = prefix.start() if prefix else number.start()
        if _INSIDE_AN_ID.search(text, max(start - 12, 0), start):
            continue
        around = text[start : number.end() + 1][:100]
        around = _OTHER_NUMBER.sub(lambda other: " " * len(other[0]), around)
        if not has_long_number(around):
            continue
        found = _phones_of("ZZ", around, Leniency.VALID) if "+" in around else []
        if not (found or _NO_PHONE.fullmatch(number[0])) and national < MOST_NATIONAL_NUMBERS:
            national += 1
            digits = sum(map(str.isdigit, around))
            likely = (region for region in regions if digits >= _fewest_digits(region))
            tries = (_phones_of(region, around, Leniency.STRICT_GROUPING) for region in likely)
            found = next(filter(None, tries), [])
        yield from ((start + match.start, start + match.end) for match in found)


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


def _phones_of(region: str, text: str, leniency: int) -> list[phonenumbers.PhoneNumberMatch]:
    return list(PhoneNumberMatcher(text, region, leniency, max_tries=3))


@cache
def _fewest_digits(region: str) -> int:
    """Of a mobile number. Shorter landline numbers would match too many other things."""
    metadata = PhoneMetadata.metadata_for_region(region)
    return min(metadata.mobile.possible_length) if metadata and metadata.mobile else 0
