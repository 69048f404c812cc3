"""What each code point is, and how it is spelled once normalised."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# Kinds of character, as bits. One with none of them is a space.
LETTER = 1  # digits too, and the marks that scripts such as Devanagari spell with
CAPITAL = 2
DIGIT = 4
SIGN = 8  # punctuation that may stand inside a word: an apostrophe, a mask, or leetspeak
INVISIBLE = 16  # also accents that stand apart from their letter, and emoji modifiers
STOP = 32  # ends a sentence
PUNCTUATION = 64
SOLITARY = 128  # a word by itself: an emoji or an ideograph

CODE_POINTS = 0x110000
FOLDED_PLANES = 0x20000  # higher code points are spelled as they are
CHAR_BITS = 21
LONGEST_FOLD = 3


class Alphabet(NamedTuple):
    """Tables by code point. They travel in the model file, so Python's Unicode does not matter."""

    kinds: NDArray[np.uint8]
    folds: NDArray[np.int64]
    """Up to `LONGEST_FOLD` code points, packed from the low end; 0 for one that stays as it is."""
    look_alikes: NDArray[np.uint8]
    """The ASCII letter that another script's letter resembles, or 0."""
