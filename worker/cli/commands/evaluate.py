"""`flagline evaluate`: how well a model, or a way of training one, does on labelled comments."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from features.errors import FlaglineError
from worker.cli import learning, options
from worker.output.terminal import note, progress

app = typer.Typer()


@app.command()
def evaluate(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Labelled comments.")],
    model: options.ModelOption = None,
    config: options.ConfigOption = None,
    threshold: Annotated[
        float | None,
        typer.Option(min=0, max=1, metavar="SCORE", help="Review toxic from this score up."),
    ] = None,
    folds: Annotated[
        int | None,
        typer.Option(min=2, metavar="N", help="Train N times, each time holding out one part."),
    ] = None,
    best: Annotated[
        Literal["accuracy", "f1", "kappa"] | None,
        typer.Option(help="What each fold chooses its threshold for. Default: accuracy."),
    ] = None,
    source: learning.FromOption = None,
    recipe: learning.RecipeOption = None,
    bad_words: learning.BadWordsOption = None,
    as_json: options.JsonOption = False,
    report: options.ReportOption = None,
    text_column: options.TextColumn = None,
    label_column: options.LabelColumn = None,
    encoding: options.Encoding = None,
    date_order: options.DateOrder = None,
) -> None:
    """Measure a model on labelled comments, or cross-validate training on them."""
    if folds and model:
        raise FlaglineError("--folds trains its own models. To start them from one, use --from.")
    if not folds and (source or recipe or bad_words or best):
        raise FlaglineError("--from, --recipe, --bad-words and --best need --folds.")

    from models.storage import load_scorer
    from worker.config import load_config
    from worker.inputs import read_examples
    from worker.offline.evaluate import runs, summary
    from worker.offline.evaluate.display import evaluation_tables
    from worker.offline.tune.setting import Setting
    from worker.output.files import check_output
    from worker.output.tables import print_json, print_tables
    from worker.pipeline import Pipeline

    settings = load_config(config)
    if report:
        models = (model, settings.model.path, source)
        check_output(report, [*files, *models, config, recipe, bad_words])
    if threshold is not None:
        settings = Setting().set_to(settings, threshold)
    reading = options.file_options(text_column, label_column, encoding, date_order, settings)
    with progress("Reading") as update:
        if folds:
            method = learning.load_method(source, recipe, bad_words)
            learner = partial(method.fit, markup=settings.input.markup)
            examples = method.prepare(runs.labelled(read_examples(files, reading)))
            goal = best or "accuracy"
            outcomes = runs.cross_validate(settings, examples, learner, folds, goal, update)
        else:
            pipeline = Pipeline(settings, load_scorer(model or settings.model.path))
            examples = runs.labelled(read_examples(files, reading, scores=pipeline.labels))
            outcomes = runs.judge_examples(pipeline, examples, update)
        update("Measuring", None)
        evaluation = summary.evaluate(outcomes)
        if report:
            from worker.offline.report import write_report

            update("Writing the report", None)
            write_report(report, outcomes, evaluation, ", ".join(file.name for file in files))

    if as_json:
        print_json(evaluation.as_json())
    else:
        print_tables(evaluation_tables(evaluation))
    for message in evaluation.notes:
        note(message)
