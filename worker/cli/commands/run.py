"""`flagline run`: the worker."""

from typing import Annotated

import typer

from worker.cli.options import ConfigOption

app = typer.Typer()


@app.command()
def run(
    config: ConfigOption = None,
    until_caught_up: Annotated[
        bool,
        typer.Option(
            "--until-caught-up", help="Exit once this worker's partitions are read and committed."
        ),
    ] = False,
) -> None:
    """Read comments from Kafka and publish flags, until stopped."""
    from worker.stream.waiting import stop_on_signals

    with stop_on_signals() as stop:  # first, since the imports below take a second
        from worker.stream.compiling import compile_apart

        compile_apart()  # while this process is still small
        from worker.stream.service import run_worker

        run_worker(config, stop, until_caught_up=until_caught_up)
