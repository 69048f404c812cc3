"""`flagline desk`, and the commands for its accounts."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from features.errors import needs_extra
from worker.cli.options import ConfigOption

if TYPE_CHECKING:
    from worker.desk.storage.database import Database

app = typer.Typer()
desk = typer.Typer()
app.add_typer(desk, name="desk")

Name = Annotated[
    str, typer.Argument(metavar="NAME", help="The name that the moderator logs in with.")
]


@desk.callback(invoke_without_command=True)
def serve(
    context: typer.Context,
    config: ConfigOption = None,
    host: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Else 127.0.0.1.")] = None,
    port: Annotated[
        int | None,
        typer.Option(metavar="N", min=0, max=65535, help="Else 8090; 0 takes any free port."),
    ] = None,
) -> None:
    """Serve the moderators' queue, record and overview."""
    context.obj = config
    if context.invoked_subcommand is None:
        with needs_extra("desk", "The desk"):
            from worker.desk import service
        service.serve(config, host, port)


@desk.command()
def add_user(context: typer.Context, name: Name, config: ConfigOption = None) -> None:
    """Make an account. The password is asked for, or read from standard input."""
    with _database(config or context.obj) as database:
        from worker.desk import accounts

        accounts.add(database, name, _read_password())
        print(f"Added {name} to {database.name}.")


@desk.command()
def password(context: typer.Context, name: Name, config: ConfigOption = None) -> None:
    """Set an account's password, and end its logins."""
    with _database(config or context.obj) as database:
        from worker.desk import accounts

        accounts.set_password(database, name, _read_password())
        print(f"Changed the password of {name}.")


@desk.command()
def remove_user(context: typer.Context, name: Name, config: ConfigOption = None) -> None:
    """Remove an account, and end its logins. Its decisions stay on the record."""
    with _database(config or context.obj) as database:
        from worker.desk import accounts

        accounts.remove(database, name)
        print(f"Removed {name}.")


@desk.command()
def users(context: typer.Context, config: ConfigOption = None) -> None:
    """List the accounts."""
    with _database(config or context.obj) as database, database.read() as db:
        from worker.desk import accounts

        for name in accounts.names(db):
            print(name)


@contextmanager
def _database(config_path: Path | None) -> Iterator["Database"]:
    from worker.config import load_config

    with needs_extra("desk", "The desk"):
        from worker.desk.storage.database import open_database

        with closing(open_database(load_config(config_path).desk, config_path)) as database:
            yield database


def _read_password() -> str:
    if sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    return sys.stdin.buffer.readline().decode("utf-8-sig", "replace").rstrip("\r\n")
