"""`flagline compare`: recipes side by side, on the same folds of your own labelled comments."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from worker.cli import learning, options
from worker.output.terminal import note, progress

app = typer.Typer()


@app.command()
def compare(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Labelled comments.")],
    recipes: Annotated[
        list[str] | None,
        typer.Option("--recipe", metavar="NAME|FILE", help="Train this from scratch. Repeatable."),
    ] = None,
    sources: Annotated[
        list[str] | None,
        typer.Option("--from", metavar="default|deep|FILE", help="Adapt this model. Repeatable."),
    ] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option("--try", metavar="KEY=VALUE", help="The first recipe, changed. Repeatable."),
    ] = None,
    add_steps: Annotated[
        bool, typer.Option("--add-steps", help="Go from a recipe's base to it, step by step.")
    ] = False,
    leave_out: Annotated[
        bool, typer.Option("--leave-out", help="Run a recipe without each of its steps.")
    ] = False,
    domains: Annotated[
        bool, typer.Option("--domains", help="Run each multi-domain method, and the control.")
    ] = False,
    folds: Annotated[int, typer.Option(min=2, metavar="N", help="How many parts to hold out.")] = 5,
    best: Annotated[
        Literal["accuracy", "f1", "kappa"],
        typer.Option(help="What each fold chooses its threshold for."),
    ] = "accuracy",
    bad_words: learning.BadWordsOption = None,
    config: options.ConfigOption = None,
    as_json: options.JsonOption = False,
    report: options.ReportOption = None,
    text_column: options.TextColumn = None,
    label_column: options.LabelColumn = None,
    encoding: options.Encoding = None,
    date_order: options.DateOrder = None,
) -> None:
    """Find out which recipes, and which of their steps, help on your comments."""
    from models.papers.study import comparison
    from worker.config import load_config
    from worker.inputs import read_examples
    from worker.offline.compare.report import comparison_tables, conclusion, write_report
    from worker.offline.compare.request import Request
    from worker.offline.evaluate.runs import labelled
    from worker.output.files import check_output
    from worker.output.tables import print_json, print_tables

    request = Request(recipes or [], sources or [], changes or [], add_steps, leave_out, domains)
    if report:
        check_output(report, [*files, *request.recipes, *request.sources, config, bad_words])
    settings = load_config(config)
    reading = options.file_options(text_column, label_column, encoding, date_order, settings)
    with progress("Reading") as update:
        entries = request.entries(bad_words)
        examples = labelled(read_examples(files, reading))
        results = comparison.compare(
            examples, entries, folds, best=best, markup=settings.input.markup, progress=update
        )

    if as_json:
        print_json({"folds": folds, "recipes": [result.as_json() for result in results]})
    else:
        print_tables(comparison_tables(results, folds))
        if found := conclusion(results):
            note(found)
    if report:
        write_report(report, results, folds, ", ".join(file.name for file in files))
