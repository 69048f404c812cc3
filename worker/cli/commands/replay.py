"""`flagline replay`: what a config or a model would have done to past comments."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from features.errors import FlaglineError
from worker.cli import options, ranges
from worker.output.terminal import note, progress

app = typer.Typer()


def _file(about: str) -> Any:
    return typer.Option(metavar="FILE", help=about)


@app.command()
def replay(
    config: options.ConfigOption = None,
    since: ranges.SinceOption = None,
    until: ranges.UntilOption = None,
    labels: ranges.LabelsOption = None,
    against: Annotated[Path | None, _file("A config or a model to compare with.")] = None,
    model: options.ModelOption = None,
    as_json: options.JsonOption = False,
    report: options.ReportOption = None,
    verdicts: Annotated[Path | None, _file("Also write every verdict, as JSON Lines.")] = None,
    changes: Annotated[Path | None, _file("Also write every change that --against finds.")] = None,
    label_column: options.LabelColumn = None,
    encoding: options.Encoding = None,
    date_order: options.DateOrder = None,
) -> None:
    """Run a range of the comments topic through the pipeline, with no side effects."""
    if changes and not against:
        raise FlaglineError("--changes needs --against.")

    from worker.offline.evaluate.display import evaluation_tables
    from worker.offline.replay.results import load_rival, run_replay
    from worker.offline.replay.session import Replay
    from worker.output.files import check_output, writing
    from worker.output.tables import print_json, print_tables
    from worker.pipeline import load_pipeline

    outputs = [path for path in (report, verdicts, changes) if path]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise FlaglineError("--report, --verdicts and --changes need different files.")
    ours = load_pipeline(config, model)
    pipelines = [ours, load_rival(against, ours, model)] if against else [ours]
    configured_models = [pipeline.config.model.path for pipeline in pipelines]
    for path in outputs:
        check_output(path, [config, labels, against, model, *configured_models])
    reading = options.file_options(None, label_column, encoding, date_order, ours.config)
    names = (config.name if config else "Defaults", against.name if against else "")
    with (
        progress("Connecting") as update,
        Replay(ours, since, until, labels, reading) as topic,
        writing(verdicts) if verdicts else nullcontext() as verdicts_to,
        writing(changes) if changes else nullcontext() as changes_to,
    ):
        results = run_replay(topic, pipelines, update, verdicts_to, changes_to)
    comparison = results.comparison(names)
    if report:
        from worker.offline.report import write_report

        title = f"Replay of {ours.config.kafka.comments_topic}"
        write_report(
            report, results.outcomes, results.evaluation, title, [*comparison, results.records()]
        )

    if as_json:
        print_json(results.as_json())
    else:
        print_tables([*(comparison or evaluation_tables(results.evaluation)), results.records()])
    if not results.evaluation.overall.comments:
        note("No comment lies in the range. Times are those of Kafka's records, in UTC.")
    for message in [*topic.notes(), *results.evaluation.notes]:
        note(message)
