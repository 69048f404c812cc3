"""`flagline explain`."""

from typing import Annotated

import typer

from features.errors import FlaglineError
from worker.cli.options import ConfigOption, JsonOption, ModelOption
from worker.output.terminal import console, write_results

app = typer.Typer()


@app.command()
def explain(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="A comment.")],
    model: ModelOption = None,
    config: ConfigOption = None,
    community: Annotated[
        str | None, typer.Option(metavar="NAME", help="Judge it as in this community.")
    ] = None,
    field: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH=VALUE", help="A field of its record, for rules that test one."),
    ] = None,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="Features to list.")] = 8,
    json: JsonOption = False,
) -> None:
    """Show a comment's scores, the rules in force, and the words that weighed most."""
    import msgspec

    from worker.cli.explanation import describe, explain_text
    from worker.pipeline import load_pipeline

    if unnamed := [each for each in field or () if "=" not in each]:
        raise FlaglineError(f"--field needs a path and a value, such as {unnamed[0]}=staff")
    fields = dict(each.split("=", 1) for each in field or ())
    found = explain_text(load_pipeline(config, model), text, community, fields)
    if json:
        more = {
            "label": found.label,
            "features": [feature._asdict() for feature in found.features[:top]],
            "thresholds": {name: level._asdict() for name, level in found.thresholds.items()},
            "rules": [check._asdict() for check in found.checks],
        }
        write_results(msgspec.json.encode(msgspec.to_builtins(found.verdict) | more) + b"\n")
    else:
        console().print(describe(found, top))
