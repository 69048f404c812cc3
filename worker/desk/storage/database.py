"""Opening and migrating the database, and the few statements that differ between its two kinds."""

import sys
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config as AlembicConfig
from alembic.util import CommandError
from sqlalchemy import Connection, Table
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError

from features.errors import FlaglineError, needs_extra
from worker.config.desk import DeskConfig
from worker.desk.storage.tables import counters

_WRITE_LOCK = 0x666C61676C696E65
_LONG_WAIT = "busy_timeout=30000"
_SQLITE_SETTINGS = (
    _LONG_WAIT,
    "journal_mode=WAL",
    "synchronous=FULL",
    "secure_delete=ON",
    "cache_size=-64000",
    "wal_autocheckpoint=16000",
)


class Database:
    """Writers take turns, also across processes, so no function has a race to think about.

    Opening creates the tables or migrates them. A relative SQLite path starts at `folder`.
    """

    def __init__(self, url: str, folder: Path = Path()) -> None:
        self._engine = _create_engine(url, folder)
        self._is_sqlite = self._engine.dialect.name == "sqlite"
        self._turn = threading.Lock()
        self.name = self._engine.url.set(query={}).render_as_string(hide_password=True)
        try:
            self._migrate()
        except DBAPIError as error:
            raise FlaglineError(
                f"cannot open the database {self.name} ({cause_of(error)}); check desk.database"
            ) from None

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self._engine.connect() as db:
            yield db

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction, which is on disk when the block ends."""
        with self._turn, self._engine.begin() as db:
            if self._is_sqlite:
                db.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                db.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})")
            yield db

    def scrub(self) -> None:
        """Empty SQLite's log, where erased text would linger. PostgreSQL vacuums by itself."""
        if self._is_sqlite:
            with self._turn, self.read() as db:
                # Behind a long reader, such as a backup, give up and leave it to the next call.
                for setting in ("busy_timeout=100", "wal_checkpoint(TRUNCATE)", _LONG_WAIT):
                    db.exec_driver_sql(f"PRAGMA {setting}").close()

    def close(self) -> None:
        self._engine.dispose()

    def _migrate(self) -> None:
        settings = AlembicConfig()
        settings.set_main_option("script_location", "worker.desk.storage:migrations")
        with self.write() as db:
            settings.attributes["connection"] = db
            try:
                command.upgrade(settings, "head")
            except CommandError:
                raise FlaglineError(
                    f"the database {self.name} was written by a newer Flagline; upgrade this one"
                ) from None


def open_database(config: DeskConfig, config_path: Path | None) -> Database:
    """Like the config's other paths, a SQLite file's starts at the config's folder."""
    folder = config_path.parent if config_path else Path()
    return Database(config.database.get_secret_value(), folder)


def cause_of(error: DBAPIError) -> str:
    """The first line only: later ones may quote a row."""
    return str(error.orig).partition("\n")[0]


def _create_engine(address: str, folder: Path) -> sa.Engine:
    try:
        url = sa.make_url(address)
    except (ArgumentError, ValueError):
        raise FlaglineError(
            "desk.database is not a URL such as postgresql://USER:PASSWORD@HOST:5432/DATABASE"
        ) from None
    if url.get_backend_name() != "sqlite":
        if "@" in (url.host or ""):
            raise FlaglineError("desk.database: write an @ in the password as %40")
        url = url.set(drivername="postgresql+psycopg", query={"connect_timeout": "5", **url.query})
        with needs_extra("postgresql", "A PostgreSQL database"):
            # Prepare only batches: one plan would not suit both a rare filter and a common one.
            options = {"prepare_threshold": sys.maxsize}
            return sa.create_engine(
                url, hide_parameters=True, pool_pre_ping=True, connect_args=options
            )

    path = folder / (url.database or "")
    try:
        if not path.exists():
            path.touch(mode=0o600)
    except OSError as error:
        raise FlaglineError(
            f"cannot create the database {path}: {error.strerror}; check desk.database"
        ) from None
    engine = sa.create_engine(url.set(database=str(path.resolve())), hide_parameters=True)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _record: Any) -> None:
        connection.isolation_level = None  # `write` begins its own transactions
        with closing(connection.cursor()) as cursor:
            for setting in _SQLITE_SETTINGS:
                cursor.execute(f"PRAGMA {setting}")

    return engine


def insert(db: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    if rows:
        db.execute(table.insert(), rows)


def upsert(
    db: Connection, table: Table, rows: Sequence[Mapping[str, Any]], *, add: bool = False
) -> None:
    """Insert rows. Where a key exists, replace its other columns, or `add` to them."""
    if not rows:
        return
    statement = (sqlite if db.dialect.name == "sqlite" else postgresql).insert(table)
    changes = {
        column.name: column + new if add else new
        for column, new in zip(table.columns, statement.excluded, strict=True)
        if not column.primary_key
    }
    keys = list(table.primary_key)
    db.execute(statement.on_conflict_do_update(index_elements=keys, set_=changes), rows)


def add_up(db: Connection, table: Table, rows: Iterable[tuple[Any, ...]]) -> None:
    """Add to a table of totals. Each row has all its columns in order, the key's first."""
    width = len(table.primary_key)
    groups: dict[tuple[Any, ...], list[tuple[Any, ...]]] = {}
    for row in rows:
        groups.setdefault(row[:width], []).append(row[width:])
    totals = [(*key, *map(sum, zip(*group, strict=True))) for key, group in groups.items()]
    names = table.columns.keys()
    upsert(db, table, [dict(zip(names, total, strict=True)) for total in totals], add=True)


def new_ids(db: Connection, count: int) -> Iterator[int]:
    """Rising, and never used again, so a page that was left open cannot name the wrong item."""
    add_up(db, counters, [("id", count)])
    last = db.execute(sa.select(counters.c.value).where(counters.c.name == "id")).scalar_one()
    return iter(range(last - count + 1, last + 1))
