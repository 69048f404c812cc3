"""Results as tables of text, which the terminal and the report both show, and as JSON."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import msgspec
from rich import box, table

from worker.output.terminal import console, printable, write_results

_PIPE_WIDTH = 160
_SHORT = 12
_MISSING = "-"
UNKNOWN = "unknown"


class TextTable(NamedTuple):
    """Without `columns` it is a list of named values. Cells may hold users' text."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""

    @classmethod
    def of(cls, title: str, rows: Sequence[Mapping[str, str]], caption: str = "") -> Self:
        """From rows that all have the same headings."""
        return cls(title, list(rows[0]) if rows else [], [[*row.values()] for row in rows], caption)


def decimal(value: float) -> str:
    return _MISSING if math.isnan(value) else f"{value:.3f}"


def percent(value: float) -> str:
    return _MISSING if math.isnan(value) else f"{value:.1%}"


def with_interval(estimate: tuple[float, float, float], digits: int = 3) -> str:
    value, low, high = (f"{number:,.{digits}f}" for number in estimate)
    return _MISSING if math.isnan(estimate[0]) else f"{value} ({low} to {high})"


def with_margin(estimate: tuple[float, float, float]) -> str:
    """For crowded tables: the wider side of the interval."""
    value, low, high = estimate
    return _MISSING if math.isnan(value) else f"{value:.2f}±{max(value - low, high - value):.2f}"


def level(threshold: float | None) -> str:
    return "never" if threshold is None else f"{threshold:.6g}"


def render(tables: Sequence[TextTable], prefix: str = "") -> str:
    """The tables as standard output can show them: styled and wrapped only for a terminal."""
    out = console()
    out.width = (out.width if out.is_terminal else _PIPE_WIDTH) - len(prefix)
    with out.capture() as capture:
        for title, columns, rows, caption in tables:
            out.print(printable(title), style="bold")
            if rows:
                out.print(_grid(columns, rows))
            if caption:
                out.print(printable(caption), style="dim")
            out.print()
    return "\n".join((prefix + line).rstrip() for line in capture.get().rstrip().split("\n"))


def print_tables(tables: Sequence[TextTable]) -> None:
    print(render(tables))


def print_json(result: object) -> None:
    """UTF-8 in any locale. A figure that is undefined comes out as `null`."""
    write_results(msgspec.json.encode(result) + b"\n")


def _grid(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> table.Table:
    """Where the terminal is narrow, only the columns of long text wrap."""
    grid = table.Table(
        box=box.SIMPLE_HEAD,
        show_header=bool(columns),
        show_edge=False,
        padding=(0, 1, 0, 0),
        pad_edge=False,
    )
    for cells in zip(columns or [""] * len(rows[0]), *rows, strict=True):
        grid.add_column(
            printable(cells[0]), overflow="fold", no_wrap=max(map(len, cells)) <= _SHORT
        )
    for row in rows:
        grid.add_row(*map(printable, row))
    return grid
