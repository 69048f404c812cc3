"""`flagline check`: preflight."""

import json

import typer

from worker.cli.options import ConfigOption, JsonOption
from worker.output.terminal import printable

app = typer.Typer()


@app.command()
def check(config: ConfigOption = None, as_json: JsonOption = False) -> None:
    """Try the config, model, codecs, Kafka and Redis, and say how to mend what fails."""
    from worker.stream.check import run_checks

    findings = []
    for finding in run_checks(config):
        findings.append(finding)
        for line in [] if as_json else finding.message.split("\n"):
            print(f"{finding.status:8} {finding.subject:7} {printable(line)}", flush=True)
    if as_json:
        print(json.dumps([finding._asdict() for finding in findings]))
    if any(finding.status == "failed" for finding in findings):
        raise typer.Exit(1)
