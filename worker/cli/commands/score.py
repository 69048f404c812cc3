"""`flagline score`."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from worker.cli.options import (
    ConfigOption,
    DateOrder,
    Encoding,
    ModelOption,
    TextColumn,
    file_options,
)
from worker.output.terminal import note, progress, write_results

app = typer.Typer()


@app.command()
def score(
    path: Annotated[
        Path,
        typer.Argument(
            metavar="FILE", help="JSON, CSV, a workbook, Parquet or an export; - for stdin."
        ),
    ],
    model: ModelOption = None,
    config: ConfigOption = None,
    text_column: TextColumn = None,
    encoding: Encoding = None,
    date_order: DateOrder = None,
    jobs: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Processes; else one per core for a large file."),
    ] = None,
) -> None:
    """Print a JSON verdict for each comment of a file.

    Bad rows are reported on stderr and the others scored; the exit status is then 1.
    """
    from worker.inputs.files.chunks import Faults
    from worker.inputs.files.reader import open_data
    from worker.offline.score import score_file
    from worker.pipeline import load_pipeline

    pipeline = load_pipeline(config, model)
    options = file_options(text_column, None, encoding, date_order, pipeline.config)
    bad_rows, faults = 0, Faults()
    with (
        open_data(path, options) as file,
        closing(score_file(file, pipeline, jobs)) as outputs,
        progress("Scoring", show=not sys.stdout.isatty()) as update,
    ):
        for output in outputs:
            for bad_row in output.faults.bad_rows:
                note(str(bad_row))
            bad_rows += len(output.faults.bad_rows)
            faults.tally(output.faults)
            write_results(output.verdicts)
            update("Scoring", file.source.share_read())
    for line in faults.notes():
        note(line)
    if bad_rows:
        note(f"flagline: {bad_rows:,} bad {'row was' if bad_rows == 1 else 'rows were'} not scored")
        raise typer.Exit(1)
