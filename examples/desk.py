"""Try the moderators' desk on the demo's throw-away servers: `python -m examples.desk [FILE]`."""

import secrets
import sys
import webbrowser
from contextlib import closing
from pathlib import Path

from examples.demo import moderated, run
from examples.servers.desk import DeskProcess
from features.errors import FlaglineError
from worker.config.desk import DeskConfig
from worker.desk import accounts
from worker.desk.storage.database import open_database
from worker.inputs import Comment

SAMPLE = Path(__file__).with_name("desk.jsonl")
MODERATORS = ("ana", "ben")
SAMPLED_COMMENTS = 10


def show_desk(comments: list[Comment]) -> None:
    topics = {"review_topic": "review", "decisions_topic": "decisions"}
    # Far more than a real site would sample, or a small file would have no sample at all.
    review = {"sample": min(0.3, max(0.005, SAMPLED_COMMENTS / max(1, len(comments))))}
    phrases = {"blocked": ["free skins"]}
    with moderated(comments, kafka=topics, review=review, phrases=phrases) as stack:
        password = secrets.token_hex(6)
        with closing(open_database(DeskConfig(), stack.config)) as database:
            for name in MODERATORS:
                accounts.add(database, name, password)
        with DeskProcess(stack.config, stack.folder / "desk") as desk:
            print(
                f"\nThe desk is at {desk.url}\n"
                f"Log in as {' or '.join(MODERATORS)}, with the password {password}\n"
                "Ctrl-C stops it, and removes its data.",
                flush=True,
            )
            if sys.stdout.isatty():
                webbrowser.open(desk.url)
            desk.child.wait()
            raise FlaglineError(f"the desk stopped:\n{desk.output()}")


if __name__ == "__main__":
    sys.exit(run(show_desk, __doc__, SAMPLE))
