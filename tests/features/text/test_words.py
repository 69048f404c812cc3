"""How words are read: normalised, out of disguise, and in their language."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from features.text.lexicon import BAD
from features.text.vocabulary import ABROAD

READINGS = {
    "ÉCOLE Straße ǅ ＡＢＣ": "ecole strasse dz abc",
    "ΟΔΌΣ οδός": "οδοσ οδοσ",
    "नमस्ते दुनिया": "नमस्ते दुनिया",
    "안녕 你好": "안녕 你 好",
    "you’re well-known": "you're well known",
    "lo\u200bs\xader": "loser",
    "l\u0336o\u0336s\u0336e\u0336r\u0336": "loser",
    "lоsеr": "loser",
    "ѕһіт": "shit",
    "ʟᴏꜱᴇʀ 𝐥𝐨𝐬𝐞𝐫 ⓛⓞⓢⓔⓡ 🅻🅾🆂🅴🆁": "loser loser loser loser",
    "l0s3r b!tch @ss a$$hole 5h1t k1ll bltch": "loser bitch ass asshole shit kill bitch",
    "y0u are h0rrible": "you are horrible",
    "l o s e r, j.e.r.k, f_o_o_l": "loser jerk fool",
    "y o u a r e d u m b": "you are dumb",
    "stu-pid mo ron": "stupid moron",
    "looooser jerrrk foooool dummb": "loser jerk fool dumb",
    "s**t b*tch f***ing **f*ck** bitc*": "shit bitch fucking fuck bitch",
    "youareanidiot killyourself xxidiotxx": "you are an idiot kill yourself idiot",
    "idoit stupd imbecxile": "idiot stupid imbecile",
    "you!idiot *idiot* idiot's": "you idiot idiot idiot s",
    "@idiot": "idiot",
}

INNOCENT = """
    Flight 455 and the A55 take 45s. Room 8008 is on floor 5.
    Yamashita, Harshit, Hancock, Cockburn, Moroni and Dickinson went to Scunthorpe and Essex.
    The therapist had a cocktail, a grape and a classic assortment of shuttlecocks.
    assertEqual(classname, cockpitview) on a char** in a*b
    Who re-elected him? He'll say the pen is on the desk, as is usual.
    Pick **a** or **b**, then a, b, c in the U.S.A.
    Ask @dick_smith or @big_idiot_99, or write to dick@example.org.
    See https://example.org/idiot, www.loser.example and example.org/jerk-chicken
"""

FOREIGN = [
    "Das Buch ist mir viel zu dick.",
    "Désolé, je suis en retard, je prends une douche.",
    "Filmen är slut och vi går hem.",
    "Hoe gaat het met jou vandaag?",
]


def traits(model, text):
    reader = model.weigher.reader
    [(_, reading)] = reader.read([text])
    return reader.words["traits"][reading.tokens["slot"]]


@pytest.mark.parametrize(("text", "words"), READINGS.items())
def test_reading(read_as, text, words):
    assert read_as(text) == words


@pytest.mark.parametrize("text", INNOCENT.strip().splitlines() + FOREIGN)
def test_innocent_text_has_no_bad_word(shipped, read_as, text):
    assert not (traits(shipped, text) & BAD).any(), read_as(text)


@pytest.mark.parametrize("text", FOREIGN)
def test_english_abuse_counts_among_foreign_words(shipped, text):
    found = traits(shipped, text.replace(" ", " asshole ", 1))
    assert found[1] & BAD
    assert found[2] & ABROAD


@given(
    word=st.sampled_from(["idiot", "moron", "asshole", "bastard", "stupid", "bitch"]),
    changes=st.lists(st.sampled_from(["", "", "upper", "unseen", "stretch", "wide"]), min_size=7),
)
def test_disguises_combine(read_as, word, changes):
    forms = {
        "": str,
        "upper": str.upper,
        "unseen": lambda letter: letter + "\u2060",
        "stretch": lambda letter: letter * 4,
        "wide": lambda letter: chr(ord(letter) + 0xFEE0),
    }
    disguised = "".join(
        forms[change](letter) for letter, change in zip(word, changes, strict=False)
    )
    assert read_as(f"an {disguised} indeed") == f"an {word} indeed"


@given(st.text(st.characters() | st.sampled_from("ai dot*@$!.:/'_-1\u200b\ud800"), max_size=80))
def test_tokens_lie_in_order_within_the_text(shipped, text):
    [(_, reading)] = shipped.weigher.reader.read([text])
    tokens = reading.tokens
    assert all(0 <= start < end <= len(text) for start, end in tokens[["start", "end"]].tolist())
    assert tokens["start"].tolist() == sorted(tokens["start"])
