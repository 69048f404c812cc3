"""The `flagline` command: gathers the subcommands and prints users' errors without a traceback."""

import io
import pkgutil
import sys
from importlib import import_module
from typing import Annotated

import typer

from features.errors import FlaglineError
from worker.cli import commands
from worker.output.terminal import explaining_a_full_disk, note

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in pkgutil.iter_modules(commands.__path__):
    app.add_typer(import_module(f"{commands.__name__}.{module.name}").app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"flagline {version('flagline')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Score comments for abuse, from Kafka, files or HTTP."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal's encoding may lack a user's letters. A full disk must show before the exit.
        sys.stdout.reconfigure(errors="replace", line_buffering=True)
    try:
        with explaining_a_full_disk():
            app(prog_name="flagline")
    except FlaglineError as error:
        note(f"flagline: {error}")
        sys.exit(2)
