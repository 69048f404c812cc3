"""Options that several commands share. Give each the default `None`, or `False` for a flag."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from worker.config import Config
    from worker.inputs import FileOptions

ConfigOption = Annotated[
    Path | None,
    typer.Option("--config", "-c", metavar="FILE", help="A TOML config; else the defaults."),
]
ModelOption = Annotated[
    Path | None,
    typer.Option(
        "--model", metavar="MODEL", help="default, deep or a file, in place of model.path."
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ReportOption = Annotated[
    Path | None, typer.Option("--report", metavar="FILE", help="Also write an HTML report.")
]
TextColumn = Annotated[
    str | None,
    typer.Option("--text-column", metavar="NAME", help="The column that holds the comment."),
]
LabelColumn = Annotated[
    str | None,
    typer.Option("--label-column", metavar="NAME", help="The column that holds the label."),
]
Encoding = Annotated[
    str | None,
    typer.Option("--encoding", metavar="NAME", help="If not UTF-8: cp1252, utf-16 and so on."),
]
DateOrder = Annotated[
    Literal["dmy", "mdy"] | None,
    typer.Option("--date-order", help="How to read a date such as 01/02/2027."),
]


def file_options(
    text_column: str | None = None,
    label_column: str | None = None,
    encoding: str | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    config: "Config | None" = None,
) -> "FileOptions":
    """How to read data files: the command line's choices, then the config's field mapping."""
    from worker.config import Config
    from worker.inputs import FileOptions

    return FileOptions(text_column, label_column, encoding, date_order, config or Config())
