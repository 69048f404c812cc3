"""Scoring in this process. A model remembers words, so each pass gets a fresh one."""

import html
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from random import Random
from statistics import median

from profanity_check import predict_prob
from pyarrow import json as arrow_json
from pyarrow import parquet

from benchmarks import peers
from benchmarks.measuring import OUR_CORE, PASSES, Bench, Row, against, at_most, on, seconds
from benchmarks.traffic import Labelled, records, write_csv, write_lines
from examples.servers.worker import write_config
from features.language import identify
from features.markup import render_all
from features.phrases import PhraseMatcher, Phrases
from worker.inputs import Comment, FileOptions
from worker.inputs.files.reader import open_data
from worker.offline.score import score_file
from worker.pipeline import Pipeline, load_pipeline

_LANGUAGES = {"German": "de", "Turkish": "tr", "Korean": "ko", "Chinese": "zh"}


def text(bench: Bench) -> Iterator[Row]:
    training = bench.traffic.labelled("train/*")
    words = peers.train_fasttext(training, bench.folder, subwords=False)
    subwords = peers.train_fasttext(training, bench.folder, subwords=True)
    for kind, labelled in _kinds(bench, _LANGUAGES).items():
        texts = list(labelled)
        lines = [text.replace("\n", " ") for text in texts]
        ours, *theirs = _rates(
            len(texts),
            partial(_assess, texts),
            partial(_in_batches, predict_prob, texts),
            partial(_in_batches, words, lines),
            partial(_in_batches, subwords, lines),
        )
        targets = {"alt-profanity-check": 4, "fastText, words": 1.5, "fastText, subwords": 1}
        for (peer, times), rate in zip(targets.items(), theirs, strict=True):
            yield against(f"Text to scores, {kind}: {peer}", times, ours, rate)


def file(bench: Bench) -> Iterator[Row]:
    target = bench.folder / "verdicts.jsonl"
    for kind, texts in _kinds(bench, ["Chinese"]).items():
        source = write_lines(bench.folder / "comments.jsonl", records(texts))
        ours, theirs = partial(_score, source, target), partial(peers.script, source, target)
        times = 3 if kind == "Chinese" else 4
        yield against(f"`score`, {kind}: peer script", times, *_rates(len(texts), ours, theirs))


def inputs(bench: Bench) -> Iterator[Row]:
    """What other formats and settings cost, on ordinary comments."""
    texts, target = bench.traffic.kinds["ordinary"], bench.folder / "verdicts.jsonl"
    paragraphs = {f"<p>{html.escape(text)}</p>": toxic for text, toxic in texts.items()}
    plain = write_lines(bench.folder / "comments.jsonl", records(texts))
    tagged = write_lines(bench.folder / "paragraphs.jsonl", records(paragraphs))
    table = bench.folder / "comments.parquet"
    parquet.write_table(arrow_json.read_json(plain), table)
    phrases = {"blocked": ["the end"], "allowed": ["Moby Dick"]}
    cases: dict[str, tuple[Path, dict[str, object], int | None]] = {
        "CSV": (write_csv(bench.folder / "comments.csv", records(texts)), {}, 3),
        "Parquet": (table, {}, 3),
        "phrases": (plain, {"phrases": phrases}, None),
        "Markdown": (plain, {"input": {"markup": "markdown"}}, 3),
        "HTML in every comment": (tagged, {"input": {"markup": "html"}}, 2),
    }
    for name, (source, settings, times) in cases.items():
        config = write_config(bench.folder / "inputs.toml", settings)
        ours, theirs = partial(_score, source, target), partial(peers.script, plain, target)
        rates = _rates(len(texts), ours, theirs, config=config)
        yield against(f"`score`, {name}: peer script on plain JSON", times, *rates)


def parts(bench: Bench) -> Iterator[Row]:
    """Phrases, languages and crafted Markdown, each by itself."""
    texts = list(islice(bench.traffic.kinds["ordinary"], 20_000))
    words = sorted({word for text in texts for word in text.lower().split() if word.isalpha()})
    random, reader = Random(0), _fresh_pipeline().model.reader
    assert reader
    pairs = tuple(" ".join(random.sample(words, 2)) for _ in range(100_000))
    few, many = (PhraseMatcher(reader, Phrases(blocked=some)) for some in (pairs[:10], pairs))
    crafted = [("[" * 18 + "a!") * 200] * 250

    def usually(work: Callable[..., object], *arguments: object) -> float:
        with on(OUR_CORE):
            return median(seconds(work, *arguments) for _ in range(PASSES))

    loading = usually(PhraseMatcher, reader, Phrases(blocked=pairs))
    yield at_most("Loading 100,000 phrases", 5, loading, "s")
    cost = usually(many.find, texts) / usually(few.find, texts)
    yield at_most("Searching for 100,000 phrases, against 10", 3, cost, "×")
    each = usually(_in_batches, identify, texts) / len(texts)
    yield at_most("A comment's language", 2, each * 1e6, "µs")
    yield at_most(
        "1 MB of nested brackets as Markdown", 1, usually(render_all, crafted, "markdown"), "s"
    )


def one(bench: Bench) -> Iterator[Row]:
    pipeline, texts = _fresh_pipeline(), list(islice(bench.traffic.mixed, 20_000))

    def verdict(text: str) -> object:
        return pipeline.judge([Comment("1", text)], None).encode()

    with on(OUR_CORE):
        ours = sum(seconds(verdict, text) for text in texts) / len(texts)
        theirs = median(seconds(predict_prob, [text]) for text in texts[:200])
    row = at_most("One comment to its verdict: alt-profanity-check", 100, ours * 1e6, "µs")
    yield row._replace(peer=f"{theirs / ours:.0f}× {theirs * 1e6:,.0f} µs")


def _kinds(bench: Bench, languages: Iterable[str]) -> dict[str, Labelled]:
    others = {name: bench.traffic.labelled(f"wider/*/{_LANGUAGES[name]}_*") for name in languages}
    return bench.traffic.kinds | others


def _rates(
    count: int,
    ours: Callable[[Pipeline], object],
    *theirs: Callable[[], object],
    config: Path | None = None,
) -> list[float]:
    """Comments a second: the median of passes in which the contenders take turns."""
    with on(OUR_CORE):
        passes = [
            [seconds(ours, _fresh_pipeline(config)), *map(seconds, theirs)] for _ in range(PASSES)
        ]
    return [count / median(times) for times in zip(*passes, strict=True)]


def _fresh_pipeline(config: Path | None = None) -> Pipeline:
    pipeline = load_pipeline(config)
    pipeline.warm_up()
    return pipeline


def _in_batches(score: Callable[[list[str]], object], texts: list[str]) -> None:
    for start in range(0, len(texts), peers.BATCH):
        score(texts[start : start + peers.BATCH])


def _assess(texts: list[str], pipeline: Pipeline) -> None:
    _in_batches(pipeline.model.score, texts)


def _score(source: Path, target: Path, pipeline: Pipeline) -> None:
    with (
        open_data(source, FileOptions(config=pipeline.config)) as file,
        target.open("wb") as verdicts,
    ):
        verdicts.writelines(output.verdicts for output in score_file(file, pipeline, jobs=1))
