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
    top: Annotated[int, typer.Option(min=1, metavar="N", help="Features to list.")] = 8,
    json: JsonOption = False,
) -> None:
    """Show a comment's scores, its offending words and the features that weighed most."""
    import msgspec

    from models.linear.explanation import weigh
    from models.linear.model import Model
    from worker.cli.explanation import describe
    from worker.inputs import Comment, Parser, Rejection
    from worker.pipeline import load_pipeline

    pipeline = load_pipeline(config, model)
    record = {"id": 1, "text": text, "community": community}
    [comment] = Parser.flat(pipeline.config).comments([record], [0])
    if not isinstance(comment, Comment):
        raise FlaglineError(comment.detail if isinstance(comment, Rejection) else comment.reason)
    pipeline.warm_up()
    scored = pipeline.score([comment])
    [verdict] = pipeline.decide(scored, None).build()
    label = next((reason.label for reason in verdict.reasons if reason.label), "toxic")
    features = []
    if isinstance(pipeline.model, Model):
        features = weigh(pipeline.model, scored.assessment.texts[0], community, label)[:top]
    if json:
        listed = {"label": label, "features": [feature._asdict() for feature in features]}
        write_results(msgspec.json.encode(msgspec.to_builtins(verdict) | listed) + b"\n")
    else:
        thresholds = pipeline.policy.thresholds(community)
        console().print(describe(text, verdict, thresholds, label, features))
