"""A simple rule-based pronoun resolver: a pronoun becomes the latest thing that could fit it.

"He" and "she" take the latest name: capitalised words that do not open a sentence, or a mention.
"It" takes the latest singular after "the", and "they" the latest plural. It knows no gender and
no grammar, so it is often wrong. A pronoun with nothing before it stays, as do "I" and "you".
"""

import re

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

_KINDS = {
    **dict.fromkeys(("he", "him", "his", "himself", "she", "her", "hers", "herself"), "name"),
    **dict.fromkeys(("it", "its", "itself"), "singular"),
    **dict.fromkeys(("they", "them", "their", "theirs", "themselves"), "plural"),
}
# A long word is no entity, so that a text cannot grow by more than a fixed factor.
_TOKEN = re.compile(
    r"(?P<name>@\w{1,30}\b|[A-Z][a-z]{1,20}(?: [A-Z][a-z]{1,20}){0,2}\b)|\w+|[.!?\n]"
)
_LONGEST_NOUN = 30


def resolve_pronouns(text: str) -> str:
    latest: dict[str, str] = {}
    previous = "."

    def resolve(match: re.Match[str]) -> str:
        nonlocal previous
        before, previous = previous, match[0].lower()
        if previous in _KINDS:
            return latest.get(_KINDS[previous], match[0])
        if previous not in ENGLISH_STOP_WORDS:
            latest.update(_entities(match, before))
        return match[0]

    return _TOKEN.sub(resolve, text)


def _entities(match: re.Match[str], before: str) -> dict[str, str]:
    word = match[0]
    if before == "the" and word[0].isalpha() and len(word) <= _LONGEST_NOUN:
        return {"plural" if word.endswith("s") and not word.endswith("ss") else "singular": word}
    only_opens = before in ".!?\n" and word.isalpha()
    return {"name": word} if match["name"] and not only_opens else {}
