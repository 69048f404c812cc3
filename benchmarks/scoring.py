"""Scoring in this process. A model remembers words, so each pass gets a fresh one."""

import html
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median

from profanity_check import predict_prob

from benchmarks import peers
from benchmarks.measuring import OUR_CORE, PASSES, Bench, Row, against, at_most, on, seconds
from benchmarks.traffic import records, write_csv, write_lines
from examples.servers.worker import write_config
from worker.inputs import FileOptions
from worker.inputs.events import Comment
from worker.inputs.files.reader import open_data
from worker.offline.score import score_file
from worker.pipeline import Pipeline, load_pipeline


def text(bench: Bench) -> Iterator[Row]:
    training = bench.traffic.labelled("train/*")
    words = peers.train_fasttext(training, bench.folder, subwords=False)
    subwords = peers.train_fasttext(training, bench.folder, subwords=True)
    for kind, labelled in bench.traffic.kinds.items():
        texts = list(labelled)
        lines = [text.replace("\n", " ") for text in texts]
        ours, *theirs = _rates(
            len(texts),
            partial(_assess, texts),
            partial(_in_batches, predict_prob, texts),
            partial(_in_batches, words, lines),
            partial(_in_batches, subwords, lines),
        )
        targets = {"alt-profanity-check": 4, "fastText, words": 1, "fastText, subwords": 1}
        for (peer, times), rate in zip(targets.items(), theirs, strict=True):
            yield against(f"Text to scores, {kind}: {peer}", times, ours, rate)


def file(bench: Bench) -> Iterator[Row]:
    target = bench.folder / "verdicts.jsonl"
    for kind, texts in bench.traffic.kinds.items():
        source = write_lines(bench.folder / "comments.jsonl", records(texts))
        ours, theirs = partial(_score, source, target), partial(peers.script, source, target)
        yield against(f"`score`, {kind}: peer script", 2, *_rates(len(texts), ours, theirs))


def inputs(bench: Bench) -> Iterator[Row]:
    """What other formats and settings cost, on ordinary comments."""
    texts, target = bench.traffic.kinds["ordinary"], bench.folder / "verdicts.jsonl"
    paragraphs = {f"<p>{html.escape(text)}</p>": toxic for text, toxic in texts.items()}
    plain = write_lines(bench.folder / "comments.jsonl", records(texts))
    tagged = write_lines(bench.folder / "paragraphs.jsonl", records(paragraphs))
    cases: dict[str, tuple[Path, dict[str, object]]] = {
        "CSV": (write_csv(bench.folder / "comments.csv", records(texts)), {}),
        "phrases": (plain, {"phrases": {"blocked": ["the end"], "allowed": ["Moby Dick"]}}),
        "Markdown": (plain, {"input": {"markup": "markdown"}}),
        "HTML in every comment": (tagged, {"input": {"markup": "html"}}),
    }
    for name, (source, settings) in cases.items():
        config = write_config(bench.folder / "inputs.toml", settings)
        ours, theirs = partial(_score, source, target), partial(peers.script, plain, target)
        rates = _rates(len(texts), ours, theirs, config=config)
        yield against(f"`score`, {name}: peer script on plain JSON", None, *rates)


def one(bench: Bench) -> Iterator[Row]:
    pipeline, texts = _fresh_pipeline(), list(islice(bench.traffic.mixed, 20_000))

    def verdict(text: str) -> object:
        return pipeline.judge([Comment("1", text)], None).encode()

    with on(OUR_CORE):
        ours = sum(seconds(verdict, text) for text in texts) / len(texts)
        theirs = median(seconds(predict_prob, [text]) for text in texts[:200])
    row = at_most("One comment to its verdict: alt-profanity-check", 100, ours * 1e6, "µs")
    yield row._replace(peer=f"{theirs / ours:.0f}× {theirs * 1e6:,.0f} µs")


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
    with open_data(source, FileOptions()) as file, target.open("wb") as verdicts:
        verdicts.writelines(output.verdicts for output in score_file(file, pipeline, jobs=1))
