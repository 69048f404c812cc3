"""`flagline tune`: the threshold that meets a goal, as TOML to paste."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from features.errors import FlaglineError
from worker.cli import options, ranges
from worker.output.terminal import note, progress, write_results

if TYPE_CHECKING:
    from worker.offline.tune.search import Goal, Tuning

app = typer.Typer()


def _share(about: str) -> Any:
    return typer.Option(min=0, max=1, metavar="SHARE", help=f"Goal: {about}")


@app.command()
def tune(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE...]", help="Comments. Without files, the config's topic."),
    ] = None,
    precision: Annotated[float | None, _share("this share of flags is right, such as 0.9.")] = None,
    recall: Annotated[float | None, _share("this share of toxic comments is caught.")] = None,
    false_flag_rate: Annotated[
        float | None, _share("at most this share of clean comments is flagged.")
    ] = None,
    best: Annotated[
        Literal["f1", "kappa"] | None, typer.Option(help="Goal: the peak of this figure.")
    ] = None,
    budget: Annotated[
        float | None,
        typer.Option(min=0, metavar="N", help="Goal: at most N reviews a day. Needs no labels."),
    ] = None,
    days: Annotated[
        float | None,
        typer.Option(min=0.001, metavar="N", help="The days covered, if comments have no times."),
    ] = None,
    score: Annotated[str, typer.Option(metavar="NAME", help="The score to tune.")] = "toxic",
    action: Annotated[
        Literal["review", "hide"], typer.Option(help="Which of its thresholds.")
    ] = "review",
    all_scores: Annotated[
        bool, typer.Option("--all-scores", help="Raise the other scores' thresholds with it.")
    ] = False,
    community: Annotated[
        str | None, typer.Option(metavar="NAME", help="Tune for this community alone.")
    ] = None,
    per_community: Annotated[
        bool, typer.Option("--per-community", help="Tune for each of the largest communities.")
    ] = False,
    config: options.ConfigOption = None,
    model: options.ModelOption = None,
    since: ranges.SinceOption = None,
    until: ranges.UntilOption = None,
    labels: ranges.LabelsOption = None,
    as_json: options.JsonOption = False,
    text_column: options.TextColumn = None,
    label_column: options.LabelColumn = None,
    encoding: options.Encoding = None,
    date_order: options.DateOrder = None,
) -> None:
    """Find the threshold for a goal, and print the trade-off and the TOML to paste."""
    goal = _one_goal(precision, recall, false_flag_rate, best, budget)
    if budget is not None and action == "hide":
        raise FlaglineError("--budget counts reviews, so it cannot tune --action hide.")
    if community is not None and per_community:
        raise FlaglineError("give --community or --per-community, not both.")
    if files and (since or until or labels):
        raise FlaglineError("--since, --until and --labels are for the topic, not for files.")
    if not files and not config:
        raise FlaglineError("give files of comments, or a --config whose topic to replay.")

    from worker.inputs import read_examples
    from worker.offline.evaluate.runs import judge_examples
    from worker.offline.evaluate.summary import LISTED_COMMUNITIES
    from worker.offline.tune import search
    from worker.offline.tune.setting import Setting
    from worker.pipeline import load_pipeline

    pipeline = load_pipeline(config, model)
    reading = options.file_options(text_column, label_column, encoding, date_order, pipeline.config)
    with progress("Reading") as update, ExitStack() as stack:
        if files:
            examples = read_examples(
                files, reading, need_label=goal.needs_labels, scores=pipeline.labels
            )
            run = partial(judge_examples, examples=examples, progress=update)
        else:
            from worker.offline.replay.session import Replay

            topic = stack.enter_context(Replay(pipeline, since, until, labels, reading))
            run = partial(topic.outcomes, progress=update)
        outcomes = run(pipeline)
        places = outcomes.largest_communities(LISTED_COMMUNITIES) if per_community else [community]
        if not places:
            raise FlaglineError("--per-community: no comment has a community.")
        tunings: list[Tuning] = []
        for place in places:
            update("Tuning", len(tunings) / len(places))
            setting = Setting(score, action, place, all_scores)
            tunings.append(search.tune(outcomes, goal, setting, days or outcomes.days, run))
    _print(tunings, as_json, per_community)
    for message in [] if files else topic.notes():
        note(message)
    if not any(tuning.choice for tuning in tunings):
        raise typer.Exit(1)


def _one_goal(
    precision: float | None,
    recall: float | None,
    false_flag_rate: float | None,
    best: Literal["f1", "kappa"] | None,
    budget: float | None,
) -> "Goal":
    from worker.offline.tune.search import Goal

    targets = [
        Goal("precision", precision),
        Goal("recall", recall),
        Goal("false_flag_rate", false_flag_rate),
        Goal("reviews_per_day", budget),
    ]
    goals = [goal for goal in targets if goal.target is not None] + ([Goal(best)] if best else [])
    if len(goals) != 1:
        raise FlaglineError(
            "give one goal: --precision, --recall, --false-flag-rate, --best or --budget."
        )
    return goals[0]


def _print(tunings: "list[Tuning]", as_json: bool, per_community: bool) -> None:
    from worker.offline.tune import display
    from worker.output.tables import print_json

    if not as_json:
        write_results("\n".join(map(display.as_toml, tunings)).encode())  # TOML is always UTF-8
    elif per_community:
        results = {tuning.setting.community: display.as_json(tuning) for tuning in tunings}
        toml = "\n".join(result["toml"] for result in results.values() if result["toml"])
        print_json({"communities": results, "toml": toml})
    else:
        print_json(display.as_json(tunings[0]))
    for tuning in tunings:
        for message in tuning.notes:
            note(f"{tuning.setting.community}: {message}" if per_community else message)
