"""`flagline train`: a model from labelled files or from the moderators' decisions."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from features.errors import FlaglineError
from worker.cli import learning, options, ranges
from worker.output.terminal import note, progress

app = typer.Typer()

_REMEDY = "Nothing was written. To keep this model anyway, add --force."


@app.command()
def train(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Where to write the model.")
    ],
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE...]", help="Labelled comments; else the decisions topic."),
    ] = None,
    decisions: Annotated[
        bool, typer.Option("--decisions", help="Read the decisions topic as well as the files.")
    ] = False,
    since: ranges.SinceOption = None,
    until: ranges.UntilOption = None,
    source: learning.FromOption = None,
    recipe: learning.RecipeOption = None,
    bad_words: learning.BadWordsOption = None,
    scores: Annotated[
        list[str] | None,
        typer.Option("--score", metavar="NAME", help="Also learn this column's score. Repeatable."),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Write the model even if it fails the checks.")
    ] = False,
    config: options.ConfigOption = None,
    as_json: options.JsonOption = False,
    text_column: options.TextColumn = None,
    label_column: options.LabelColumn = None,
    encoding: options.Encoding = None,
    date_order: options.DateOrder = None,
) -> None:
    """Fit and calibrate a model, and show what it changes on held-out comments."""
    files, decisions = files or [], decisions or not files
    if (since or until) and not decisions:
        raise FlaglineError("--since and --until are for the decisions topic. Add --decisions.")

    from models.examples import Examples
    from models.harmless import check_harmless
    from models.storage import load_model, save_model
    from models.training.fitting import fit, require_labels, score_columns
    from worker.config import load_config
    from worker.inputs import merge_repeats, read_examples
    from worker.offline.train import review_training
    from worker.output.files import check_output
    from worker.output.tables import print_json, print_tables

    check_output(output, [*files, config, bad_words, recipe])
    settings = load_config(config)
    live = None
    with suppress(FlaglineError):  # the config may name the model that is about to be written
        live = load_model(settings.model.path) if settings.model.path else None
    if live and live.encoder and not (source or recipe):
        source = "deep"
    start = learning.load_start(source, recipe, bad_words)
    columns = score_columns(start.prior, scores or [])
    reading = options.file_options(text_column, label_column, encoding, date_order, settings)
    with progress("Reading") as update:
        parts, notes = [read_examples(files, reading, scores=columns)] if files else [], list[str]()
        if decisions:
            from worker.offline.replay.decisions import read_decisions

            joined, notes = read_decisions(settings, since, until, update, columns, files=parts)
            parts = [joined]
        examples = merge_repeats(Examples.join(parts))
        require_labels(examples, scores or [])
        training = fit(examples, **start._asdict(), markup=settings.input.markup, progress=update)
        if not force:
            check_harmless(training.model, "the new model", _REMEDY)
        update("Comparing", None)
        before = (
            start.prior
            if start.prior and not bad_words
            else load_model(source if start.prior else None)
        )
        result = review_training(settings, before, training, examples)
        if not force and result.comparison and result.comparison.looks_inverted:
            raise FlaglineError(
                "the labels look inverted: the comments labelled 0 score as far more toxic than "
                f"those labelled 1. {_REMEDY}"
            )
        save_model(result.model, output)

    notes += result.notes
    for lost in [name for name in (live.labels if live else ()) if name not in result.model.labels]:
        notes.append(f"The config's model gives {lost}, and this one does not. Add --score {lost}.")
    if as_json:
        figures = result.comparison.as_json() if result.comparison else {}
        print_json({"model": result.model.id, "comments": len(examples), **figures, "notes": notes})
    elif result.comparison:
        print_tables([result.comparison.as_table()])
    for message in [
        *notes,
        f"Wrote {output}: model {result.model.id}, {len(examples):,} comments.",
    ]:
        note(message)
