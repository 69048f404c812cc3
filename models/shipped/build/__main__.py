"""Rebuild the default model or its figures. DATA is the folder that holds train/ and eval/."""

from pathlib import Path

import typer

from models.file import DEFAULT_MODEL, load_model, save_model

app = typer.Typer(help=__doc__, add_completion=False)


@app.command()
def build(data: Path, output: Path = DEFAULT_MODEL) -> None:
    """Train the model."""
    from models.shipped.build.build import Builder

    model = Builder(data).model()
    save_model(model, output)
    print(f"{output}: model {model.id}")


@app.command()
def validate(data: Path) -> None:
    """Leave out one training site at a time, and measure the AUC on it."""
    from models.shipped.build.build import Builder

    _print(dict(Builder(data).leave_one_out()))


@app.command()
def figures(data: Path, model: Path = DEFAULT_MODEL) -> None:
    """Measure the model on the evaluation sets."""
    from models.shipped.build.figures import model_figures

    _print(model_figures(load_model(model), data))


def _print(figures: dict[str, float]) -> None:
    for name, value in figures.items():
        print(f"{name:44}{value:.4f}")


app()
