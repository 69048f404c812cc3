"""`flagline history`: see or erase what Redis holds about an author."""

import json
import time
from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from features.errors import FlaglineError
from worker.cli.options import ConfigOption, JsonOption
from worker.output.terminal import note, printable

if TYPE_CHECKING:
    from worker.config.kafka import KafkaConfig
    from worker.history.redis.ledger import RedisLedger

app = typer.Typer()
history = typer.Typer(no_args_is_help=True, help="See or erase an author's history in Redis.")
app.add_typer(history, name="history")

Author = Annotated[str, typer.Argument(metavar="AUTHOR", help="The comments' author_id.")]


@history.command()
def show(
    author: Author,
    config: ConfigOption = None,
    thread: Annotated[bool, typer.Option("--thread", help="The id is a thread's.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Show an author's comments and strikes in the window that ends now."""
    from worker.config import load_config
    from worker.history.redis.ledger import RedisLedger

    settings = load_config(config)
    with closing(RedisLedger(settings)) as ledger:
        if not ledger.connect():
            note(_no_history(ledger))
        counts = ledger.counts("thread" if thread else "author", author, time.time())
    days = settings.history.window_days
    if as_json:
        subject = {"thread_id" if thread else "author_id": author}
        print(json.dumps(subject | counts._asdict() | {"window_days": days}))
    else:
        print(f"{'Thread' if thread else 'Author'} {printable(author)}, {days}-day window")
        print(f"  comments  {counts.comments:,}\n  flagged   {counts.flagged:,}")


@history.command()
def forget(author: Author, config: ConfigOption = None) -> None:
    """Erase an author for good: from Redis and, by the decisions topic, from all that reads it."""
    from worker.config import load_config
    from worker.history.entries import Windows
    from worker.history.redis.ledger import RedisLedger

    settings = load_config(config)
    with closing(RedisLedger(settings)) as ledger:
        has_history = ledger.connect()
        if not has_history and not settings.kafka.decisions_topic:
            raise FlaglineError(f"nothing was erased. {_no_history(ledger)}")
        counts = ledger.counts("author", author, time.time())
        if has_history:
            if not ledger.forget_thoroughly(author, Windows.of(settings)):
                note(
                    "Redis refused SCAN, so flags from before the window keep a digest of the "
                    "author. Give the user +scan, and run this again."
                )
            print(
                f"Forgot {printable(author)} under the prefix {printable(ledger.prefix)}. "
                "Their comments so far will not count again, even if redelivered."
            )
    if topic := settings.kafka.decisions_topic:
        _publish_forget(settings.kafka, topic, author)
        print(f"Asked the desk, training and reports to drop them, on the topic {topic}.")
    print("Kafka's topics still hold their comments, verdicts and dead letters.")
    if not has_history:
        note(_no_history(ledger))
    elif not counts.comments:
        note("No comment of this author was in the window. Is the id spelled as in the comments?")


def _publish_forget(kafka: "KafkaConfig", topic: str, author: str) -> None:
    from worker.stream.kafka.clients import quieten_library
    from worker.stream.kafka.producing import Producer

    quieten_library("info")
    record = json.dumps({"author_id": author, "forget": True}).encode()
    try:
        with closing(Producer(kafka)) as producer:
            producer.deliver(topic, [record], [record], seconds=30)
    except FlaglineError as error:
        raise FlaglineError(
            f"the request to forget did not reach the topic {topic}, so run this again: {error}"
        ) from None


def _no_history(ledger: "RedisLedger") -> str:
    return (
        f"Redis at {ledger.address} has no history under the prefix {ledger.prefix}. "
        "Is this the worker's config?"
    )
