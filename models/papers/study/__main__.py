"""Compare the CRF tagger's spans with the linear ones. DATA holds train/ and eval/."""

from collections.abc import Callable
from pathlib import Path
from time import process_time

import typer

from features.markup.rendered import Span
from models.file import DEFAULT_MODEL, load_model
from models.papers.study.crf import CrfTagger
from models.shipped.build.corpora import read
from models.shipped.build.tagger import span_f1

app = typer.Typer(add_completion=False)


@app.command(help=__doc__)
def spans(data: Path, model: Path = DEFAULT_MODEL) -> None:
    linear = load_model(model)
    training, test = read(data, "train/toxic_spans"), read(data, "eval/toxic_spans")
    crf = CrfTagger(
        linear.scorer.reader, [row["text"] for row in training], [row["spans"] for row in training]
    )
    taggers: dict[str, Callable[[list[str]], list[list[Span]]]] = {
        "linear": linear.spans,
        "CRF": crf.spans,
    }
    texts, marked = [row["text"] for row in test], [row["spans"] for row in test]
    print(f"{'Spans':8}{'F1':>8}{'Comments a second':>20}")
    for name, tag in taggers.items():
        tag(texts[:1])  # loads the kernel
        start = process_time()
        found = tag(texts)
        speed = len(texts) / (process_time() - start)
        print(f"{name:8}{span_f1(found, marked):8.4f}{speed:20,.0f}")


if __name__ == "__main__":
    app()
