"""The store's tables, and the steps from each version of them to the next."""

import secrets
from collections.abc import Callable
from typing import Any

import sqlalchemy as sql

from tarry.errors import TarryError
from tarry.service.refusals import Lost

# SQLite keeps rows in the order of a key only if its type is spelt INTEGER.
_NUMBER = sql.BigInteger().with_variant(sql.Integer(), "sqlite")
_TABLES = sql.MetaData()


def _table(name: str, keys: int, /, **columns: Any) -> sql.Table:
    made = [
        sql.Column(own, kind, primary_key=place < keys, nullable=False, autoincrement=False)
        for place, (own, kind) in enumerate(columns.items())
    ]
    return sql.Table(f"tarry_{name}", _TABLES, *made)


ABOUT = _table("about", 1, name=sql.Text, value=sql.Text)
JOURNAL = _table(
    "journal", 1, number=_NUMBER, stored_at=sql.Double, kind=sql.Text, body=sql.LargeBinary
)
EVENTS = _table(
    "events",
    1,
    number=_NUMBER,
    stored_at=sql.Double,
    first=_NUMBER,
    pipeline=sql.Text,
    body=sql.LargeBinary,
)
FENCES = _table("fences", 1, id=sql.Text, feature=sql.Text)
SNAPSHOT = _table("snapshot", 1, number=_NUMBER, body=sql.LargeBinary)


def _create(connection: sql.Connection) -> None:
    _TABLES.create_all(connection, checkfirst=False)
    values = {"version": "0", "identity": secrets.token_hex(8), "opened": ""}
    connection.execute(ABOUT.insert(), [{"name": n, "value": v} for n, v in values.items()])
    if connection.dialect.name == "postgresql":
        # Compressing coordinates takes far longer than writing them.
        for table in (JOURNAL, EVENTS, SNAPSHOT):
            connection.exec_driver_sql(f"ALTER TABLE {table.name} ALTER body SET STORAGE EXTERNAL")


# Each takes a store from version N to N + 1, the first from 1 to 2. A change to the tables, or to
# what their bodies hold, needs one more, and a fixture from tests/service/stores/make_store.py.
MIGRATIONS: list[Callable[[sql.Connection], None]] = []


def version() -> int:
    return len(MIGRATIONS) + 1


def migrate(connection: sql.Connection, *, create: bool) -> None:
    """In the caller's transaction, so a step that fails leaves the old version whole."""
    own = ABOUT.c.name == "version"
    if sql.inspect(connection).has_table(ABOUT.name):
        found = int(connection.execute(sql.select(ABOUT.c.value).where(own)).scalar_one())
        if found > version():
            raise TarryError(
                f"the store has schema version {found}, and this tarry reads up to {version()}: "
                "upgrade tarry"
            )
        for step in MIGRATIONS[found - 1 :]:
            step(connection)
    elif create:
        _create(connection)
    else:
        raise Lost
    connection.execute(ABOUT.update().where(own).values(value=str(version())))
