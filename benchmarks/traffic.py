"""Comments to measure on: distinct texts, a tenth of them toxic, with authors and threads."""

import csv
import gzip
import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import cycle
from pathlib import Path
from random import Random

import msgspec
import numpy as np

KINDS = ("chat", "ordinary", "long", "non-ASCII")
COMMENTS_PER_AUTHOR = 10
COMMENTS_PER_THREAD = 30
OPEN_THREADS = 300

_CLEAN_PER_TOXIC = 9
_LONGEST_CHAT, _LONGEST_ORDINARY = 60, 1000
# Generated from templates, or stripped of case and punctuation: nobody writes like that.
_ARTIFICIAL = ("identity_templates", "hatecheck", "civil_comments_stripped", "hatexplain")
# The corpora are English, so their non-ASCII text is mostly a curly quote or an emoji.
_OTHER_SCRIPTS = (
    str.maketrans("abcdefghijklmnopqrstuvwxyz", "абцдефгхийклмнопщрстувшжыз"),
    str.maketrans("aeouc!", "áéöüç🙂"),
)

Labelled = dict[str, bool]


class Traffic:
    def __init__(self, data: Path) -> None:
        self._data = data

    def labelled(self, *patterns: str) -> Labelled:
        """Each distinct text of the matching files, and whether it is toxic. Shuffled."""
        paths = sorted(p for pattern in patterns for p in self._data.glob(f"{pattern}.jsonl.gz"))
        rows = [
            (row["text"], row["label"] >= 0.5)
            for path in paths
            if not path.name.startswith(_ARTIFICIAL)
            for row in msgspec.json.Decoder().decode_lines(gzip.decompress(path.read_bytes()))
        ]
        Random(0).shuffle(rows)
        return dict(rows)

    @cached_property
    def mixed(self) -> Labelled:
        """Every kind, in the corpora's own proportions."""
        return _a_tenth_toxic(self._everything)

    @cached_property
    def kinds(self) -> dict[str, Labelled]:
        kinds: dict[str, Labelled] = {kind: {} for kind in KINDS}
        scripts = cycle([{}, *_OTHER_SCRIPTS])
        for text, toxic in self._everything.items():
            if not text.isascii():
                kinds["non-ASCII"][text.translate(next(scripts))] = toxic
            else:
                size = (len(text) > _LONGEST_CHAT) + (len(text) > _LONGEST_ORDINARY)
                kinds[KINDS[size]][text] = toxic
        return {kind: _a_tenth_toxic(texts) for kind, texts in kinds.items()}

    @cached_property
    def _everything(self) -> Labelled:
        return self.labelled("*/*")


def _a_tenth_toxic(texts: Labelled) -> Labelled:
    clean = [(text, False) for text, toxic in texts.items() if not toxic]
    toxic = [(text, True) for text, toxic in texts.items() if toxic]
    count = min(len(toxic), len(clean) // _CLEAN_PER_TOXIC)
    rows = toxic[:count] + clean[: count * _CLEAN_PER_TOXIC]
    Random(0).shuffle(rows)
    return dict(rows)


def records(
    texts: Labelled, count: int | None = None, *, authors: int | None = None, labels: bool = False
) -> Iterator[bytes]:
    """JSON comments from the last hour. Texts repeat only if `count` is more than there are.

    Authors' activity is log-normal: the busiest tenth write over half of the comments. Threads
    open at a steady pace, and each draws fewer comments as it ages.
    """
    count = count or len(texts)
    random = np.random.default_rng(0)
    activity = random.lognormal(sigma=1.5, size=authors or count // COMMENTS_PER_AUTHOR + 1)
    by = random.choice(len(activity), count, p=activity / activity.sum())
    ages = random.exponential(OPEN_THREADS, count)
    threads = (np.arange(count) / COMMENTS_PER_THREAD - ages).astype(int)
    times = np.datetime_as_string(
        np.linspace(time.time() - 3600, time.time(), count).astype("datetime64[s]"), timezone="UTC"
    )
    columns: Sequence[list[object]] = [by.tolist(), threads.tolist(), times.tolist()]
    for number, ((text, toxic), author, thread, when) in enumerate(
        zip(cycle(texts.items()), *columns)
    ):
        comment = {
            "id": f"c{number}",
            "text": text,
            "author_id": f"u{author}",
            "thread_id": f"t{thread}",
            "created_at": when,
        }
        yield msgspec.json.encode(comment | {"label": int(toxic)} if labels else comment)


def write_lines(path: Path, lines: Iterator[bytes]) -> Path:
    with path.open("wb") as file:
        file.writelines(line + b"\n" for line in lines)
    return path


def write_csv(path: Path, lines: Iterator[bytes]) -> Path:
    rows = list(map(msgspec.json.decode, lines))
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path
