"""Rebuild the shipped models. DATA is the folder that holds train/, eval/ and wider/."""

from pathlib import Path

import typer

from models.deep import EncoderBlock
from models.shipped.build.assembly import Builder
from models.shipped.build.corpora import training_rows
from models.storage import DEFAULT_MODEL, load_model, save_model

WORK = Path("build/models")
"""For the checkpoint, a newly trained encoder and its labels."""

app = typer.Typer(help=__doc__, add_completion=False)


@app.command()
def encoder(data: Path, from_shipped: bool = False) -> None:
    """Fine-tune an encoder, for `build` to use. A run that was stopped goes on."""
    from models.shipped.build.encoder.export import export
    from models.shipped.build.encoder.training import fine_tune, refresh

    rows = training_rows(data)
    rows = rows.where(~rows.held_out)
    WORK.mkdir(parents=True, exist_ok=True)
    checkpoint = WORK / "checkpoint.pt"
    state = refresh(rows, checkpoint, _shipped()) if from_shipped else fine_tune(rows, checkpoint)
    (WORK / "tokenizer.json").write_text(state.tokenizer, encoding="utf-8")
    (WORK / "encoder.onnx").write_bytes(export(state, rows))


@app.command()
def build(data: Path, output: Path = DEFAULT_MODEL.parent) -> None:
    """Train both models, with the newly trained encoder or else the shipped one."""
    for name, model in Builder(data, _encoder(), WORK).models().items():
        save_model(model, output / f"{name}.flagline")
        print(f"{name}: model {model.id}")


@app.command()
def validate(data: Path) -> None:
    """Measure both models on the rows that are held out of training, to compare settings."""
    for corpus, default, deep in Builder(data, _encoder(), WORK).validate():
        print(f"AUC, {corpus:26} default {default:.4f}  deep {deep:.4f}")


def _encoder() -> EncoderBlock:
    if (WORK / "encoder.onnx").exists():
        return EncoderBlock(*((WORK / n).read_bytes() for n in ("encoder.onnx", "tokenizer.json")))
    return _shipped()


def _shipped() -> EncoderBlock:
    shipped = load_model("deep").encoder
    assert shipped
    return shipped


app()
