"""The tables, in the newest format. A change here needs a file in migrations/versions.

Times are epoch seconds. The pages never scan `items` or `decisions`: their totals come from
`backlog`, `tallies` and `counts`, which change in the same transaction as what they count.
"""

from typing import Any

import msgspec
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)
from sqlalchemy import text as sql

from worker.desk.items import Verdict

metadata = MetaData()

# Only a key of type INTEGER orders SQLite's rows on disk. It has 64 bits there.
Serial = BigInteger().with_variant(Integer(), "sqlite")


class _WithoutNul(TypeDecorator[str]):
    """PostgreSQL cannot hold NUL, so a noncharacter stands in for it."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Any) -> str | None:
        return value and value.replace("\0", "\ufdd0")

    def process_result_value(self, value: str | None, dialect: Any) -> str | None:
        return value and value.replace("\ufdd0", "\0")


String = Text().with_variant(_WithoutNul(), "postgresql")


class Json(TypeDecorator[Any]):
    impl = Text
    cache_ok = True

    def __init__(self, shape: Any) -> None:
        super().__init__()
        self.shape = shape

    def process_bind_param(self, value: Any, dialect: Any) -> str | None:
        return None if value is None else msgspec.json.encode(value).decode()

    def process_result_value(self, value: str | None, dialect: Any) -> Any:
        return value and msgspec.json.decode(value, type=self.shape)


def _required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _key(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


_HAS_TEXT = sql("text IS NOT NULL")
HAS_NOTE = sql("note <> ''")

# A row with an empty digest holds the verdicts that came without text: allowed edits and deletes.
items = Table(
    "desk_items",
    metadata,
    _key("id", Serial),
    _required("comment_id", String),
    _required("digest", String),
    _required("current", Boolean),  # the comment's latest text
    _required("received_at", Double),
    Column("created_at", Double),
    Column("author_id", String),
    Column("thread_id", String),
    Column("community", String),
    Column("language", String),
    Column("copies", String),  # shared by copies of the text; erased with it
    Column("stratum", Integer),  # with share, its row of `tallies`
    _required("share", Double),
    Column("decision_id", String),  # the one that stands
    _required("verdicts", Json(list[Verdict])),
    Column("fields", Json(dict[str, Any])),
    Column("text", String),
    Index("desk_items_comment", "comment_id"),
    Index("desk_items_author", "author_id", "id"),
    Index("desk_items_text", "received_at", sqlite_where=_HAS_TEXT, postgresql_where=_HAS_TEXT),
)

# The items that wait. Rows are narrow and in the order of review, so a filter scans them fast.
queue = Table(
    "desk_queue",
    metadata,
    _key("rank", Serial),
    _required("item_id", BigInteger),
    _required("copies", String),
    _required("community", String),
    _required("language", String),
    _required("causes", String),  # the scores and rules that flagged it
    Index("desk_queue_item", "item_id", unique=True),
    Index("desk_queue_copies", "copies", "rank"),
)

backlog = Table(
    "desk_backlog",
    metadata,
    _key("facet", String),
    _key("value", String),
    _required("waiting", BigInteger),
)

# A moderator holds or skips all the copies of a text at once.
holds = Table(
    "desk_holds",
    metadata,
    _key("copies", String),
    _required("moderator", String),
    _required("until", Double),
)

skips = Table(
    "desk_skips",
    metadata,
    _key("moderator", String),
    _key("copies", String),
    _required("item_id", BigInteger),
    _required("skipped_at", Double),
)

decisions = Table(
    "desk_decisions",
    metadata,
    _key("id", String),
    _required("batch", String),  # shared by copies that were decided together
    _required("item_id", BigInteger),
    _required("source", String),  # moderator, appeal or platform
    _required("moderator", String),
    _required("label", Integer),
    Column("ground", String),
    _required("note", String),
    _required("decided_at", Double),
    _required("waited", Double),
    _required("model", String),
    _required("agreed", Boolean),  # with the verdict
    Column("undone_at", Double),
    Index("desk_decisions_batch", "batch"),
    Index("desk_decisions_item", "item_id"),
    Index("desk_decisions_time", "decided_at"),
    Index("desk_decisions_note", "decided_at", sqlite_where=HAS_NOTE, postgresql_where=HAS_NOTE),
    Index("desk_decisions_moderator", "moderator", "decided_at"),
)

outbox = Table(
    "desk_outbox",
    metadata,
    _key("position", Serial),
    _required("id", String),
    _required("channel", String),  # kafka or webhook
    _required("comment_id", String),
    _required("body", String),
    _required("due_at", Double),
    _required("attempts", Integer),
    Index("desk_outbox_id", "id"),
    Index("desk_outbox_due", "channel", "due_at"),
    Index("desk_outbox_comment", "comment_id", "channel", "position"),
)

tallies = Table(
    "desk_tallies",
    metadata,
    _key("scope", String),
    _key("week", Integer),
    _key("stratum", Integer),
    _key("share", Double),
    _required("received", BigInteger),
    _required("decided", BigInteger),
    _required("removed", BigInteger),
    Index("desk_tallies_week", "week"),
)

counts = Table(
    "desk_counts",
    metadata,
    _key("scope", String),
    _key("day", Integer),
    _key("source", String),
    _key("outcome", String),
    _key("ground", String),
    _required("comments", BigInteger),
)

# Digests of erased authors' ids, so that their earlier comments are refused if they come again.
forgotten = Table(
    "desk_forgotten", metadata, _key("author", String), _required("forgotten_at", Double)
)

# The last id that was given out, and the next offset of each Kafka partition.
counters = Table("desk_counters", metadata, _key("name", String), _required("value", BigInteger))

accounts = Table(
    "desk_accounts", metadata, _key("name", String), _required("password_hash", String)
)

logins = Table(
    "desk_logins",
    metadata,
    _key("token_digest", String),
    _required("name", String),
    _required("expires_at", Double),
)

login_attempts = Table(
    "desk_login_attempts",
    metadata,
    _required("name_digest", String),
    _required("address", String),
    _required("attempted_at", Double),
)
