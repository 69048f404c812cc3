"""Watch comments go through Kafka, the model and Redis: `python -m examples.demo [FILE]`.

The servers are throw-away ones on loopback. The worker is the real one.
"""

import argparse
import signal
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import psutil
from rich.table import Table
from rich.text import Text

from examples.servers.kafka import Broker, noida_kafka
from examples.servers.redis import RedisServer
from examples.servers.worker import WorkerProcess, write_config
from features.errors import FlaglineError
from worker.config.kafka import KafkaConfig
from worker.inputs import BadRow, FileOptions, read_comments
from worker.inputs.events import MAX_RECORD_BYTES, Comment
from worker.messages.verdicts import Verdict
from worker.output.terminal import console, note, printable, progress

SAMPLE = Path(__file__).with_name("comments.jsonl")
MAX_ROWS = 30
MAX_CHARS = 200

TOPICS = KafkaConfig()
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Stack(NamedTuple):
    """Running servers, and the worker's config for them."""

    folder: Path
    kafka: Broker
    config: Path


def run(show: Callable[[list[Comment]], None], about: str | None, sample: Path = SAMPLE) -> int:
    """Give `show` the comments of the file that the command line names. Returns the exit status."""
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("file", nargs="?", type=Path, default=sample, help="a data file")
    path = parser.parse_args().file
    for number in STOP_SIGNALS:
        signal.signal(number, interrupt)
    try:
        rows = list(read_comments(path, FileOptions()))
        bad_rows = [row for row in rows if isinstance(row, BadRow)]
        for row in bad_rows:
            note(str(row))
        show([row for row in rows if isinstance(row, Comment)])
    except FlaglineError as error:
        note(f"demo: {error}")
        return 2
    except KeyboardInterrupt:
        note("\nInterrupted. The servers are stopped and their data is removed.")
        return 130
    return 1 if bad_rows else 0


def interrupt(*_: object) -> None:
    for number in STOP_SIGNALS:  # a second Ctrl-C must not cut the cleaning up short
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def kill_children() -> None:
    """For a process that was interrupted while it was being started, and so has no owner."""
    for child in psutil.Process().children():
        child.kill()
        child.wait()


@contextmanager
def moderated(comments: list[Comment], **sections: dict[str, Any]) -> Iterator[Stack]:
    """Start the servers, send the comments and run the worker. Clean up afterwards."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="flagline-demo-")))
        stack.callback(kill_children)
        kafka = stack.enter_context(noida_kafka(folder / "kafka"))
        redis = stack.enter_context(RedisServer(folder / "redis"))
        note(f"Started Kafka on {kafka.address} and Redis on {redis.address}.")

        sections["kafka"] = sections.get("kafka", {}) | {"bootstrap_servers": [kafka.address]}
        roomy = {"max.message.bytes": str(2 * MAX_RECORD_BYTES)}
        kafka.create_topics(*KafkaConfig(**sections["kafka"]).topics.values(), settings=roomy)
        kafka.send(TOPICS.comments_topic, map(msgspec.json.encode, comments))
        note(f"Sent {len(comments):,} comments to the topic '{TOPICS.comments_topic}'.")

        config = write_config(folder / "flagline.toml", sections | {"redis": {"url": redis.url}})
        run_worker(config, folder / "worker")
        yield Stack(folder, kafka, config)


def run_worker(config: Path, folder: Path) -> None:
    note("Running `flagline run --until-caught-up`. Its first start compiles the scoring kernel.")
    with WorkerProcess(config, folder, "--until-caught-up") as worker, progress("Moderating"):
        if worker.child.wait():
            raise FlaglineError(f"the worker failed:\n{worker.output()}")


def read_flags(kafka: Broker) -> list[Verdict]:
    """As a platform would: per id the highest version stands, and a delete wins a tie."""
    verdicts = [msgspec.json.decode(raw, type=Verdict) for raw in kafka.values(TOPICS.flags_topic)]
    verdicts.sort(key=lambda verdict: (verdict.version, verdict.deleted))
    latest = {verdict.id: verdict for verdict in verdicts}
    return [verdict for verdict in latest.values() if verdict.action != "allow"]


def show_flags(comments: list[Comment]) -> None:
    with moderated(comments) as stack:
        flags = read_flags(stack.kafka)
    # As on the topic: the highest version stands, and otherwise the later one.
    in_order = sorted(comments, key=lambda one: 1 if one.version is None else one.version)
    texts = {comment.id: comment.text for comment in in_order}
    table = Table("id", "action", "toxic", "author", "strikes", "comment", box=None)
    for flag in flags[:MAX_ROWS]:
        author = flag.history and flag.history.author
        table.add_row(
            Text(printable(flag.id)),
            Text(flag.action, "red" if flag.action == "hide" else "yellow"),
            f"{flag.scores.toxic:.2f}",
            Text(printable(flag.author_id or "")),
            str(author.flagged) if author else "",
            highlighted(texts[flag.id], flag),
        )
    actions = Counter(flag.action for flag in flags)
    out = console()
    if flags:
        out.print("", table, "")
    if len(flags) > MAX_ROWS:
        out.print(f"... and {len(flags) - MAX_ROWS:,} more. `flagline score` prints them all.")
    out.print(
        f"{len(flags):,} of {len(comments):,} comments flagged: "
        f"{actions['review']:,} to review, {actions['hide']:,} to hide."
    )


def highlighted(text: str, flag: Verdict) -> Text:
    """The comment with its spans marked; of a long one, the part around the first."""
    marked = Text(printable(text))
    for span in flag.spans:
        marked.stylize("bold red", span.start, span.end)
    if len(text) <= MAX_CHARS:
        return marked
    start = max(0, flag.spans[0].start - MAX_CHARS // 2) if flag.spans else 0
    end = start + MAX_CHARS
    return Text.assemble("…" * (start > 0), marked[start:end], "…" * (end < len(text)))


if __name__ == "__main__":
    sys.exit(run(show_flags, __doc__))
