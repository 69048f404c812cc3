"""What rules cost as their lists grow, and how well `personal_data` tells phone numbers."""

import random
import time
from collections.abc import Callable, Iterator
from typing import Any

import phonenumbers
from phonenumbers import PhoneNumberFormat, PhoneNumberType

from benchmarks.measuring import Bench, Row, at_most
from models.storage import load_scorer
from worker.config import Config
from worker.inputs import Comment, FileOptions, read_examples
from worker.pipeline import Pipeline

SITES = ("impermium", "reddit", "code_review", "game_chat", "formspring")
# The last five are not among those whose national numbers count by default.
COUNTRIES = "US GB DE FR ES IT NL PL PT RU TR BR IN ID KR SE CH IE VN KE".split()
_BATCH = 1000
_random = random.Random(0)


def _words(count: int) -> list[str]:
    return ["".join(_random.choices("etaoinshrdlucmfw", k=7)) for _ in range(count)]


def _rule(name: str, **conditions: Any) -> dict[str, Any]:
    return {"name": name, "action": "review", **conditions}


LISTS: dict[str, tuple[int, Callable[[list[str]], dict[str, Any]]]] = {
    "patterns": (
        1000,
        lambda words: {
            "rules": [_rule(w, pattern=rf"(?i)\b{w[:4]}\s*-?{w[4:]}s?\b") for w in words]
        },
    ),
    "domains": (
        100_000,
        lambda words: {"rules": [_rule("a", domains=[f"{w}.com" for w in words])]},
    ),
    "phrases": (100_000, lambda words: {"phrases": {"blocked": [f"{w} {w[:3]}" for w in words]}}),
}


def _judge(pipeline: Pipeline, texts: list[str]) -> int:
    """How many of the texts meet a rule of the config's."""
    met = 0
    for start in range(0, len(texts), _BATCH):
        batch = pipeline.score([Comment("1", text) for text in texts[start : start + _BATCH]])
        met += sum(any(hit.reason.name for hit in hits) for hits in batch.hits.values())
    return met


def _seconds(work: Callable[..., object], *arguments: Any) -> float:
    started = time.process_time()
    work(*arguments)
    return time.process_time() - started


def _phone_texts(style: int) -> Iterator[str]:
    """Fifty valid mobile numbers of each country."""
    for country in COUNTRIES:
        number = phonenumbers.example_number_for_type(country, PhoneNumberType.MOBILE)
        assert number is not None and number.national_number is not None
        stem, made = number.national_number // 10**5 * 10**5, 0
        while made < 50:
            number.national_number = stem + _random.randrange(10**5)
            if phonenumbers.is_valid_number(number):
                made += 1
                yield f"You can reach him on {phonenumbers.format_number(number, style)}, any time."


def rules(bench: Bench) -> Iterator[Row]:
    model, data = load_scorer(), bench.data
    sites = {
        site: read_examples([data / f"eval/{site}.jsonl.gz"], FileOptions()).texts.tolist()
        for site in SITES
    }
    texts = [text for site in sites.values() for text in site]

    def pipeline_of(config: dict[str, Any]) -> Pipeline:
        pipeline = Pipeline(Config.model_validate(config), model)
        pipeline.warm_up()
        return pipeline

    for name, (size, config_of) in LISTS.items():
        few, config = pipeline_of(config_of(_words(10))), config_of(_words(size))
        loading, many = _seconds(pipeline_of, config), pipeline_of(config)
        usual, cost = (min(_seconds(_judge, p, texts) for _ in range(5)) for p in (few, many))
        yield at_most(f"{size:,} {name}: ten", 3, cost / usual, "×", f"; loads in {loading:.1f} s")

    kinds = ["phone", "email", "card", "iban"]
    pipeline = pipeline_of({"rules": [_rule("personal", personal_data=kinds)]})
    share = 100 * _judge(pipeline, texts) / len(texts)
    yield at_most("`personal_data` on the five sites", 0.2, share, "%")
    for style in ("INTERNATIONAL", "E164", "NATIONAL"):
        numbers = list(_phone_texts(getattr(PhoneNumberFormat, style)))
        recall = _judge(pipeline, numbers) / len(numbers)
        yield Row(f"Phone numbers found, {style.lower()}", "", f"{recall:.1%}")
