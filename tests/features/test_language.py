import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from features.language import LANGUAGES, identify

TEXTS = {
    "en": "Thanks for the update, I will try it tonight",
    "es": "No creo que sea una buena idea, la verdad",
    "pt": "Não acho que isso seja uma boa ideia",
    "de": "Ich glaube nicht, dass das eine gute Idee ist",
    "fr": "Je ne pense pas que ce soit une bonne idée",
    "it": "Non credo che sia una buona idea",
    "nl": "Ik denk niet dat het een goed idee is",
    "pl": "Nie sądzę, żeby to był dobry pomysł",
    "tr": "Bunun iyi bir fikir olduğunu sanmıyorum",
    "id": "Saya tidak yakin itu ide yang bagus",
    "sv": "Jag tror inte att det är en bra idé",
    "vi": "Tôi không nghĩ đó là một ý hay",
    "ru": "Не думаю, что это хорошая идея",
    "uk": "Не думаю, що це гарна ідея",
    "ar": "لا أعتقد أن هذه فكرة جيدة",
    "fa": "فکر نمی‌کنم این ایده خوبی باشد",
    "hi": "मुझे नहीं लगता कि यह अच्छा विचार है",
    "ko": "iPhone은 좋은 생각이 아닌 것 같아요",
    "ja": "それは良い考えだとは思いません",
    "zh": "我不认为这是个好主意",
    "th": "ฉันไม่คิดว่าเป็นความคิดที่ดี",
    "el": "Δεν νομίζω ότι είναι καλή ιδέα",
}


@pytest.mark.parametrize(
    "change",
    [
        str,
        str.upper,
        lambda text: unicodedata.normalize("NFD", text),
        lambda text: f"@the_weather_channel https://example.org/what-is-the-weather-like {text}",
        lambda text: f"{text} " * 500,
    ],
)
def test_languages(change):
    assert identify([change(text) for text in TEXTS.values()]) == list(TEXTS)


def test_too_short_to_tell():
    assert set(
        identify(["", "gg", "lol", "12345 678 !!!", "😀😀😀", "https://example.org/the"])
    ) == {None}


@given(st.lists(st.text() | st.sampled_from([*TEXTS.values(), "@a", "h", "\0", "\ud800"])))
def test_a_language_does_not_depend_on_the_batch(texts):
    found = identify(texts)
    assert found == [identify([text])[0] for text in texts]
    assert set(found) <= {*LANGUAGES, None}
