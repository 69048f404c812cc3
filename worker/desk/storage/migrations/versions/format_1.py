"""Format 1: the first tables."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, Text

revision = "1"
down_revision = None

_SERIAL = BigInteger().with_variant(Integer(), "sqlite")
_HAS_TEXT = sa.text("text IS NOT NULL")
_HAS_NOTE = sa.text("note <> ''")


def upgrade() -> None:
    op.create_table(
        "desk_items",
        Column("id", _SERIAL, primary_key=True, autoincrement=False),
        Column("comment_id", Text, nullable=False),
        Column("digest", Text, nullable=False),
        Column("current", Boolean, nullable=False),
        Column("received_at", Double, nullable=False),
        Column("created_at", Double),
        Column("author_id", Text),
        Column("thread_id", Text),
        Column("community", Text),
        Column("language", Text),
        Column("copies", Text),
        Column("stratum", Integer),
        Column("share", Double, nullable=False),
        Column("decision_id", Text),
        Column("verdicts", Text, nullable=False),
        Column("fields", Text),
        Column("text", Text),
        sa.Index("desk_items_author", "author_id", "id"),
        sa.Index("desk_items_comment", "comment_id"),
        sa.Index(
            "desk_items_text", "received_at", sqlite_where=_HAS_TEXT, postgresql_where=_HAS_TEXT
        ),
    )
    op.create_table(
        "desk_queue",
        Column("rank", _SERIAL, primary_key=True, autoincrement=False),
        Column("item_id", BigInteger, nullable=False),
        Column("copies", Text, nullable=False),
        Column("community", Text, nullable=False),
        Column("language", Text, nullable=False),
        Column("causes", Text, nullable=False),
        sa.Index("desk_queue_copies", "copies", "rank"),
        sa.Index("desk_queue_item", "item_id", unique=True),
    )
    op.create_table(
        "desk_backlog",
        Column("facet", Text, primary_key=True),
        Column("value", Text, primary_key=True),
        Column("waiting", BigInteger, nullable=False),
    )
    op.create_table(
        "desk_holds",
        Column("copies", Text, primary_key=True),
        Column("moderator", Text, nullable=False),
        Column("until", Double, nullable=False),
    )
    op.create_table(
        "desk_skips",
        Column("moderator", Text, primary_key=True),
        Column("copies", Text, primary_key=True),
        Column("item_id", BigInteger, nullable=False),
        Column("skipped_at", Double, nullable=False),
    )
    op.create_table(
        "desk_decisions",
        Column("id", Text, primary_key=True),
        Column("batch", Text, nullable=False),
        Column("item_id", BigInteger, nullable=False),
        Column("source", Text, nullable=False),
        Column("moderator", Text, nullable=False),
        Column("label", Integer, nullable=False),
        Column("ground", Text),
        Column("note", Text, nullable=False),
        Column("decided_at", Double, nullable=False),
        Column("waited", Double, nullable=False),
        Column("model", Text, nullable=False),
        Column("agreed", Boolean, nullable=False),
        Column("undone_at", Double),
        sa.Index("desk_decisions_batch", "batch"),
        sa.Index("desk_decisions_item", "item_id"),
        sa.Index("desk_decisions_moderator", "moderator", "decided_at"),
        sa.Index("desk_decisions_time", "decided_at"),
        sa.Index(
            "desk_decisions_note", "decided_at", sqlite_where=_HAS_NOTE, postgresql_where=_HAS_NOTE
        ),
    )
    op.create_table(
        "desk_outbox",
        Column("position", _SERIAL, primary_key=True, autoincrement=False),
        Column("id", Text, nullable=False),
        Column("channel", Text, nullable=False),
        Column("comment_id", Text, nullable=False),
        Column("body", Text, nullable=False),
        Column("due_at", Double, nullable=False),
        Column("attempts", Integer, nullable=False),
        sa.Index("desk_outbox_comment", "comment_id", "channel", "position"),
        sa.Index("desk_outbox_due", "channel", "due_at"),
        sa.Index("desk_outbox_id", "id"),
    )
    op.create_table(
        "desk_tallies",
        Column("scope", Text, primary_key=True),
        Column("week", Integer, primary_key=True),
        Column("stratum", Integer, primary_key=True),
        Column("share", Double, primary_key=True),
        Column("received", BigInteger, nullable=False),
        Column("decided", BigInteger, nullable=False),
        Column("removed", BigInteger, nullable=False),
        sa.Index("desk_tallies_week", "week"),
    )
    op.create_table(
        "desk_counts",
        Column("scope", Text, primary_key=True),
        Column("day", Integer, primary_key=True),
        Column("source", Text, primary_key=True),
        Column("outcome", Text, primary_key=True),
        Column("ground", Text, primary_key=True),
        Column("comments", BigInteger, nullable=False),
    )
    op.create_table(
        "desk_forgotten",
        Column("author", Text, primary_key=True),
        Column("forgotten_at", Double, nullable=False),
    )
    op.create_table(
        "desk_counters",
        Column("name", Text, primary_key=True),
        Column("value", BigInteger, nullable=False),
    )
    op.create_table(
        "desk_accounts",
        Column("name", Text, primary_key=True),
        Column("password_hash", Text, nullable=False),
    )
    op.create_table(
        "desk_logins",
        Column("token_digest", Text, primary_key=True),
        Column("name", Text, nullable=False),
        Column("expires_at", Double, nullable=False),
    )
    op.create_table(
        "desk_login_attempts",
        Column("name_digest", Text, nullable=False),
        Column("address", Text, nullable=False),
        Column("attempted_at", Double, nullable=False),
    )
