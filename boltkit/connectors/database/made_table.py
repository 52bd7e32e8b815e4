"""Recognises a table that the sink created, and alters it to fit the rows that arrive."""

import reprlib
from collections.abc import Collection, Mapping
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError
from sqlalchemy.schema import CreateColumn
from xxhash import xxh3_64_hexdigest

from boltkit.connectors.added_names import ID, VERSION
from boltkit.connectors.database.columns import (
    MAX_EXACT,
    NUMBERS,
    Cells,
    Held,
    belongs,
    family,
    first_kind,
    in_dialect,
    kind_of,
    kind_of_column,
    sort_of,
    sql_type,
    widest,
)
from boltkit.connectors.database.options import Kind
from boltkit.connectors.database.widening import can_widen, widen

ID_LENGTH = 128

_MARK = "boltkit_made_"  # starts the name of its primary key, or in MySQL, which keeps no such name, its comment
_UNMARKED_TYPES = {"TEXT", "BIGINT", "DOUBLE", "TINYINT", "DATETIME", "DATE", "BLOB", "VARCHAR", "JSON", "LONGTEXT"}

Seen = Mapping[str, Cells]  # by field


class AlreadyAdded(Exception):
    """Another task has just added an undeclared field's column, in another letter case."""


def definition(name: str, schema: str | None, kinds: Mapping[str, Held], dialect: sa.Dialect) -> sa.Table:
    return sa.Table(
        name,
        sa.MetaData(),
        *(sa.Column(field, sql_type(kind)) for field, kind in kinds.items()),
        # Comparing by the rules of a language would slow every insert.
        sa.Column(ID, sa.String(ID_LENGTH).with_variant(sa.Text(collation="C"), "postgresql")),
        sa.Column(VERSION, sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint(ID, name=_MARK + xxh3_64_hexdigest(name.encode())),
        schema=schema,
        comment=_MARK if family(dialect) == "mysql" else None,
    )


def is_made_here(table: sa.Table) -> bool:
    return str(table.primary_key.name).startswith(_MARK) or table.comment == _MARK


def is_unmarked(table: sa.Table, dialect: sa.Dialect) -> bool:
    """Whether it is exactly what the first release made in MySQL, where it left no mark."""
    if family(dialect) != "mysql" or table.comment or table.c.keys()[-2:] != [ID, VERSION]:
        return False
    *fields, identity, version = table.c
    return (
        list(table.primary_key) == [identity]
        and getattr(identity.type, "length", None) == ID_LENGTH
        and not version.nullable
        and all(each.nullable and not each.server_default and _is_of_first_release(each, dialect) for each in fields)
    )


def mark(connection: sa.Connection, table: sa.Table) -> None:
    """Also widens the types that dropped fractions of a second and held only 64 KiB."""
    for column in table.c:
        if type(column.type).__name__ in ("DATETIME", "TEXT", "BLOB") and (
            kind := kind_of_column(column, connection.dialect)
        ):
            widen(connection, column, kind)
    name = connection.dialect.identifier_preparer.format_table(table)
    connection.exec_driver_sql(f"ALTER TABLE {name} COMMENT '{_MARK}'")


def first_kinds(seen: Seen, declared: Mapping[str, Kind], dialect: sa.Dialect) -> dict[str, Held]:
    """The kinds of the new columns. A field that has only been null gets its column later."""
    return {
        field: in_dialect(declared[field], dialect) if field in declared else first_kind(cells, dialect)
        for field, cells in seen.items()
        if cells.kinds or field in declared
    }


def add_columns(engine: sa.Engine, table: sa.Table, kinds: Mapping[str, Held], declared: Collection[str]) -> None:
    """Those before one that fails stay. Raises `AlreadyAdded`."""
    name = engine.dialect.identifier_preparer.format_table(table)
    for field, kind in kinds.items():
        table.append_column(column := sa.Column(field, sql_type(kind)))
        with engine.connect() as connection:
            try:
                connection.exec_driver_sql(f"ALTER TABLE {name} ADD {CreateColumn(column).compile(engine)}")
            except DBAPIError:
                connection.rollback()
                _require_one_spelling(connection, column, declared)
                raise
            # PostgreSQL allows names that differ only in letter case, so look while the ALTER holds its lock.
            _require_one_spelling(connection, column, declared)
            connection.commit()


def too_narrow(table: sa.Table, seen: Seen, declared: Mapping[str, Kind], dialect: sa.Dialect) -> dict[str, Held]:
    """The columns of numbers to widen, and to what. One with a declared type is widened only to that type."""
    changes = {}
    for field, cells in seen.items():
        if field in table.c and (old := kind_of_column(table.c[field], dialect)) in NUMBERS:
            new = widest(NUMBERS & {old, *([declared[field]] if field in declared else cells.kinds)}, dialect)
            if new != old and new == declared.get(field, new) and can_widen(dialect, new):
                changes[field] = new
    return changes


def widen_column(connection: sa.Connection, column: sa.Column[Any], new: Held) -> None:
    """No stored number changes. If one would, the column stays, and refuses the number that it cannot hold."""

    def has_any(condition: sa.ColumnElement[bool]) -> bool:
        return connection.scalar(sa.select(column).where(condition).limit(1)) is not None

    if new == "float" and has_any(~column.between(-MAX_EXACT, MAX_EXACT)):
        new = widest({"long", new}, connection.dialect)
    is_bounded = new == "decimal" and family(connection.dialect) == "mysql"
    if can_widen(connection.dialect, new) and not (is_bounded and has_any(column != sa.cast(column, sql_type(new)))):
        widen(connection, column, new)


def require_sort(column: sa.Column[Any], cells: Cells, dialect: sa.Dialect) -> None:
    """Raises ValueError for a value of another sort than the column's."""
    held = kind_of_column(column, dialect)
    if held and (strays := {kind for kind in cells.kinds if not belongs(kind, held, dialect)}):
        stray = next(value for value in cells.values if value is not None and kind_of(value) in strays)
        raise ValueError(
            f"The column '{column.name}' holds {sort_of(held)}, and {reprlib.repr(stray)} is of another kind. "
            "Convert it with `map`, or alter the column and name its type under `columns`"
        )


def _require_one_spelling(connection: sa.Connection, new: sa.Column[Any], declared: Collection[str]) -> None:
    if new.name in declared:
        return
    with connection.execute(sa.select(sa.text("*")).select_from(new.table).where(sa.false())) as nothing:
        others = set(nothing.keys()) - {new.name}
    if new.name.lower() in map(str.lower, others):
        raise AlreadyAdded


def _is_of_first_release(column: sa.Column[Any], dialect: sa.Dialect) -> bool:
    return type(column.type).__name__ in _UNMARKED_TYPES and kind_of_column(column, dialect) is not None
