"""Seeded traffic with everything that a real topic holds, and some that it should not."""

import json
import random
import time
from itertools import count

from tests.fixtures.stories import interleave, tell_stories
from tests.fixtures.workers import KIND, RUDE

GOOD_PREFIX = b'{"id"'
"""Every valid record starts so, and no other does: the checker needs none of the worker's code."""
EDITED, STORY = "edited", "s"
"""How the ids of comments with several texts start."""
LONG_AGO = 1_000_000_000
MAX_VERDICT_BYTES = 60_000
COPIED = "url"

_HOSTILE = ["{tag}", "a:b", "*", "\0", "\r\nFLUSHALL\r\n", "\x1b[2J", "'\"\\", "💥", " ", "-1"]
_ABSURD_TIMES = [0, 1, -5, 4e9, 1e30, "9999-12-31T23:59:59Z", "1970-01-01T00:00:00Z"]
_BAD = [
    b"",
    b"not json",
    b"\xff\xfe",
    b"[1, 2]",
    b'{"text": "no id"}',
    b'{"text": 5, "id": "wrong type"}',
    b'{"text": "cut short", "id": "c',
    b'{"x": ' + b"[" * 5000 + b"]" * 5000 + b', "id": "deep", "text": ""}',
]
_HUGE = b'{"text": "' + b"word " * 180_000 + b'", "id": "huge"}'


class Traffic:
    def __init__(self, seed):
        self._random = random.Random(seed)
        self._ids = count()
        self._held = []
        self.comments = 0
        self.stories = []

    def batch(self, comments):
        """Records for the comments topic, with so many new comments, and some decisions."""
        records, decisions, self._held = self._held, [], []
        for _ in range(comments):
            comment = self._comment()
            if self._random.random() < 0.02:
                records += map(_encode, self._versions_of(comment))
                continue
            records += [_encode(comment), *self._companions(comment)]
            if self._random.random() < 0.005 and COPIED not in comment:
                decisions.append(_encode(comment | {"label": self._random.randrange(2)}))
        self.comments += comments
        return records, decisions

    def lives(self, comments):
        """Edits, likes, deletes and tombstones of so many new comments, to be keyed by id."""
        seed = next(self._ids)
        stories = tell_stories(seed, comments, time.time(), decisions=False)
        self.stories += stories
        return interleave(stories, seed)

    def junk(self, size):
        return [*self._random.choices([*_BAD, None], k=size), _HUGE]

    def _comment(self):
        pick, chance, number = self._random.choice, self._random.random, next(self._ids)
        comment = {
            "id": f"c{number}",
            "text": f"{RUDE if chance() < 0.1 else KIND} {number}",
            "author_id": f"u{int(2000 * chance() ** 3)}" if chance() < 0.97 else None,
            "thread_id": f"t{int(200 * chance())}" if chance() < 0.97 else None,
            "created_at": time.time() - 100_000 * chance(),
        }
        if (kind := chance()) < 0.01:
            comment |= {"id": f"{pick(_HOSTILE)}{number}", "author_id": pick(_HOSTILE) + "u"}
        elif kind < 0.02:
            comment["created_at"] = pick(_ABSURD_TIMES)
        elif kind < 0.0205:  # the flags topic will refuse this one's verdict
            comment |= {COPIED: "x" * MAX_VERDICT_BYTES, "text": KIND}
        return comment

    def _versions_of(self, comment):
        """Three texts and perhaps a delete, in any order and on any partitions."""
        id = f"{EDITED}{comment['id']}"
        texts = enumerate(self._random.choices([KIND, RUDE], k=3), 1)
        versions = [{"id": id, "text": text, "version": version} for version, text in texts]
        versions += [{"id": id, "deleted": True, "version": 3}] * self._random.randrange(2)
        return self._random.sample(versions, len(versions))

    def _companions(self, comment):
        """Duplicates, which may well arrive first on another partition, and bad records."""
        kind = self._random.random()
        if kind < 0.01:
            yield _encode(comment)
        elif kind < 0.02:
            self._held.append(_encode(comment))
        elif kind < 0.025:
            yield self._random.choice([*_BAD, None])


def _encode(comment):
    return json.dumps(comment).encode()
