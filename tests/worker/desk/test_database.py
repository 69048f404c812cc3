"""The stored format. A released file in formats/ is never changed or made again."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import text

from features.errors import FlaglineError
from tests.fixtures.desk import Rig, item
from worker.desk import figures
from worker.desk.storage import tables
from worker.desk.storage.database import Database

FORMATS = Path(__file__).with_name("formats")
VERSIONS = [
    one.revision
    for one in ScriptDirectory(Path(tables.__file__).with_name("migrations")).walk_revisions()
]


def test_the_migrations_lead_to_the_tables_in_use(desk):
    with desk.database.read() as db:
        context = MigrationContext.configure(db, opts={"version_table": "desk_format"})
        assert compare_metadata(context, tables.metadata) == []


@pytest.mark.parametrize("version", VERSIONS)
def test_a_database_of_each_format_opens_whole(tmp_path, version):
    with closing(sqlite3.connect(tmp_path / "old.db")) as db:
        db.executescript((FORMATS / f"{version}.sql").read_text())

    with Rig(f"sqlite:///{tmp_path}/old.db") as desk:
        [entry] = desk.entries("appealed")
        assert [(one.moderator, one.ground, one.note) for one in entry.decisions] == [
            ("ana", "insult", ""),
            ("ben", None, "A joke"),
        ]
        verdict = entry.item.verdict
        assert (verdict.reasons[0].score, verdict.thresholds["toxic"].hide) == (0.8, 0.97)
        assert (verdict.spans[0].end, verdict.history.author.flagged) == (15, 3)
        assert entry.item.fields == {"url": "https://site.example/1"}
        assert [message["label"] for message in desk.messages("kafka")] == [1, 0, 1]
        assert desk.read(figures.recent, ["news"], desk.now)["news"].missed.value == 100
        assert desk.entries("gone")[0].item.verdict.deleted

        desk.arrive(item("appealed"), item("copy", "You are a moron, waiting."))
        desk.arrive(item("old", author_id="forgotten", created_at=1))
        assert desk.waiting() == ["waiting", "copy", "hidden"]
        desk.serve()
        assert "2 copies" in desk.client("ana").get("/queue").text


def test_a_newer_format_is_refused(desk):
    desk.write(lambda db: db.execute(text("UPDATE desk_format SET version_num = '999'")))
    with pytest.raises(FlaglineError, match="written by a newer Flagline"):
        Database(desk.url)


def test_a_database_that_cannot_be_opened_is_named_without_its_password(tmp_path, desk_postgresql):
    (tmp_path / "notes.txt").write_text("not a database" * 100)
    for url, cause in [
        (f"sqlite:///{tmp_path}/notes.txt", "not a database"),
        (f"sqlite:///{tmp_path}/no/folder.db", "No such file"),
        (f"postgresql://nobody:hush@{desk_postgresql.address}/postgres", "does not exist"),
    ]:
        with pytest.raises(FlaglineError, match=cause) as error:
            Database(url)
        assert "hush" not in str(error.value)
