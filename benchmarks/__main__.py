"""Print each target with its measured figure, as Markdown. Needs Linux and two idle cores."""

import os
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from benchmarks import commands, deep, desk, history, http, inputs, rules, scoring, streaming
from benchmarks.measuring import Bench, flagline
from benchmarks.site import running

BENCHMARKS = {
    benchmark.__name__: benchmark
    for benchmark in (
        deep.deep,
        scoring.text,
        scoring.file,
        scoring.inputs,
        scoring.parts,
        scoring.one,
        streaming.worker,
        streaming.variants,
        inputs.encodings,
        streaming.light,
        streaming.models,
        streaming.million,
        streaming.scaling,
        commands.start,
        commands.cores,
        commands.adapt,
        commands.train,
        commands.evaluate,
        http.serve,
        rules.rules,
        desk.desk,
        desk.desk_postgresql,
    )
} | {"history": history.measure}
_MET = {True: "yes", False: "**no**", None: ""}


def _warm_caches(bench: Bench) -> None:
    """An install has its bytecode, and from its second start on its compiled kernel."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(bench.folder / "bytecode")
    with running() as site:
        flagline("replay", "--config", site.config, "--verdicts", site.folder / "verdicts.jsonl")


def main(
    data: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="The corpora.")],
    names: Annotated[list[str] | None, typer.Argument(help=", ".join(BENCHMARKS))] = None,
) -> None:
    if unknown := set(names or ()) - set(BENCHMARKS):
        raise typer.BadParameter(f"there is no benchmark named {min(unknown)}")
    typer.echo("| What: beside | Target | Measured | Ratio, peer | Met |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(data, Path(folder))
        _warm_caches(bench)
        for name in names or BENCHMARKS:
            for what, target, measured, met, peer in BENCHMARKS[name](bench):
                typer.echo(f"| {what} | {target} | {measured} | {peer} | {_MET[met]} |")


if __name__ == "__main__":
    typer.run(main)
