"""What tokeniser 2 adds: addresses, composed accents and other languages."""

import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from features.recipe import Recipe
from features.text.lexicon import AMBIGUOUS, BAD, CLASS, FOREIGN, KNOWN, STEM, TARGET, Lexicon
from features.text.reader import Reader
from features.text.rows import RowBuilder
from features.text.undisguise import undisguise
from features.text.vocabulary import ABROAD, LINKED
from models.shipped.build.tables.alphabet import build_alphabet, spelling


@pytest.fixture(scope="module")
def reader(shipped):
    traits = dict(zip(shipped.lexicon.lines.split(), shipped.lexicon.traits.tolist(), strict=True))
    rude = KNOWN | FOREIGN | BAD | TARGET | traits["moron"] & CLASS
    traits |= dict.fromkeys(map(spelling, ["trottel", "sik", "дурак", "बेवकूफ़", "otário"]), rude)
    traits |= dict.fromkeys(map(spelling, ["병신", "غبي"]), rude | STEM)
    traits |= {"con": rude | AMBIGUOUS, spelling("sık", accents=True): KNOWN | FOREIGN}
    traits |= {spelling("coño", accents=True): rude, "cono": KNOWN | FOREIGN}
    lexicon = Lexicon.of(traits, shipped.lexicon.classes)
    return Reader(Recipe(tokeniser_version=2), build_alphabet(), lexicon)


def words(reader, text, trait, *, present=True):
    [(_, reading)] = reader.read([text])
    slots = reading.tokens["slot"].tolist()
    chosen = [slot for slot in slots if bool(reader.words["traits"][slot] & trait) == present]
    return " ".join(map(reader.spelling, chosen))


@pytest.mark.parametrize(
    ("text", "prose", "linked"),
    [
        ("@we @will @hurt @you", "we will hurt you", ""),
        ("@you_dumb_fool @YouDumbFool @kill_yourself", "you dumb fool " * 2 + "kill yourself", ""),
        ("@kill_all_jews @ss", "kill all jews ass", ""),
        ("hi @dick_smith @big_idiot_99 @dick", "hi", ""),
        ("screw.you/", "screw you", ""),
        ("see http://fast-money.example/x9k2m/go", "see", "http fast money example go"),
        ("www.loser.example idiot@example.org", "", "www loser example idiot example org"),
        ("a.org/why-you-should-kill-weeds", "", "a org why you should kill weeds"),
        ("a.org/ten-stupid-things-you-do", "", "a org ten stupid things you do"),
        ("a.org/you-are-a-moron", "you are a moron", "a org"),
    ],
)
def test_only_an_address_that_is_a_sentence_is_read_as_one(reader, text, prose, linked):
    assert words(reader, text, LINKED, present=False) == prose
    assert words(reader, text, LINKED) == linked


@pytest.mark.parametrize(
    ("text", "bad"),
    [
        ("Du Trottel, tr0ttel, trooottel, tr*ttel", "trottel trottel trottel trottel"),
        ("Ein Trittel und Rottel", ""),
        ("seu OTÁRIO, otario", "otario otario"),
        ("sık sık SİK sik", "sik sik"),
        ("un cono, coño", "con\u0301o"),
        ("ты дурак, дyрaк, дууурак, а это сок", "дурак дурак дурак"),
        ("너는 병신이야 병원", "병신이야"),
        ("والغبي غـــبي غَبِي غبى", "والغبي غبي غبي غبي"),
        ("बेवकूफ बेवकू\u095e", "बेवकूफ बेवकूफ"),
        ("what a con that was", ""),
        ("vous êtes vraiment très con", "con"),
        ("Das Buch ist mir viel zu dick", ""),
        ("you lоsеr, ѕһіт", "loser shit"),
    ],
)
def test_bad_words_of_other_languages(reader, text, bad):
    assert words(reader, text, BAD) == bad


def test_a_plainly_foreign_word_is_foreign_in_any_text(reader):
    assert words(reader, "they said nicht and left", ABROAD) == "nicht"


LETTERS = "aeiodt *.@éÉñệǖİйЁάآأَがパ한글가ொऩ≠\u0336\u0301\u1161\u200b"


@given(st.text(st.sampled_from(LETTERS), max_size=50))
def test_composed_and_decomposed_accents_give_the_same_features(reader, text):
    forms = [unicodedata.normalize(form, text) for form in ("NFC", "NFD")]
    [(_, reading)] = reader.read(forms)
    rows = RowBuilder(reader).rows(reading)
    assert not (rows[[0]] != rows[[1]]).nnz


def test_places_are_those_in_the_decomposed_text(reader):
    text = unicodedata.normalize("NFD", "été 한글 ok")
    [(_, reading)] = reader.read([text])
    assert [text[a:b] for a, b in reading.tokens[["start", "end"]].tolist()] == text.split()


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("Y0u  i d i o t! ST*PID ʟᴏꜱᴇʀ", "you  idiot! STUPID loser"),
        ("youareanidiot, mo\u200bron, ídíót", "you are an idiot, moron, idiot"),
        ("Déjà vu, Иван? Straße 45s h264 😀 https://a.org/x1y", None),
        ("Das ist sık, 你好。Don’t!", None),
    ],
)
def test_undisguising_keeps_all_else(reader, text, plain):
    [found] = undisguise(reader, [text])
    assert found.text == (plain or text)
    assert found.to_source(0, len(found.text)) == (0, len(text))
