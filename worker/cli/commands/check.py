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
    for subject, note in run_checks(config):
        findings.append({"subject": subject} | {k: v for k, v in note._asdict().items() if v})
        if not as_json:
            for line in note.message.split("\n"):
                print(f"{note.status:8} {subject:7} {printable(line)}", flush=True)
            for line in ["", *note.config.splitlines(), ""] if note.config else []:
                print(printable(line))
    if as_json:
        print(json.dumps(findings))
    if any(finding["status"] == "failed" for finding in findings):
        raise typer.Exit(1)
