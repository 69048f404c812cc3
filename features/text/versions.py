"""The tokeniser's versions. A model keeps the version that it was trained with, and so its scores.

All versions share one kernel. Each rule that came later is a switch here.
"""

from typing import NamedTuple


class Tokeniser(NamedTuple):
    composes: bool = False
    """A letter and a separate accent are read as the accented letter."""
    reads_links: bool = False
    """Links and @names are looked into, where version 1 skips them."""
    multilingual: bool = False
    """Other languages' words keep their classes, and other scripts get rules of their own."""


TOKENISERS = {
    1: Tokeniser(),
    2: Tokeniser(composes=True, reads_links=True, multilingual=True),
}
