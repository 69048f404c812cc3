"""`flagline redrive`: dead letters tried again."""

import json
from typing import Annotated

import typer

from worker.cli.options import ConfigOption, JsonOption
from worker.output.terminal import note, progress

app = typer.Typer()


@app.command()
def redrive(
    config: ConfigOption = None,
    again: Annotated[
        bool, typer.Option("--all", help="Also the letters that earlier runs have mended.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Run dead letters through the pipeline again, after a fix."""
    from worker.monitoring.logs import configure_logging
    from worker.pipeline import load_pipeline
    from worker.stream import redrive as letters
    from worker.stream.kafka.clients import quieten_library
    from worker.stream.waiting import Stopped, stop_on_signals

    pipeline = load_pipeline(config)
    configure_logging(pipeline.config.log)
    quieten_library(pipeline.config.log.level)
    try:
        with stop_on_signals() as stop, progress("Redriving") as update:
            summary = letters.redrive(
                pipeline, stop, lambda done: update("Redriving", done), again=again
            )
    except Stopped:
        note("Stopped. Nothing is lost; run it again to go on.")
        raise typer.Exit(130) from None

    still_dead = summary.still_dead.total()
    if as_json:
        print(json.dumps(vars(summary) | {"still_dead": still_dead, "reasons": summary.still_dead}))
        return
    print(f"{summary.mended:,} mended, {still_dead:,} still dead")
    for reason, count in summary.still_dead.most_common():
        print(f"  {count:,} {reason}")
    if summary.expired:
        print(f"{summary.expired:,} were cut, and their originals have expired")
    if summary.foreign:
        print(f"{summary.foreign:,} skipped: not dead letters from this config's input topics")
