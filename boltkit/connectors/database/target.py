"""Finds the sink's table, prepares it for a batch, and reports any columns or constraints that it lacks."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects import mssql
from sqlalchemy.dialects.postgresql import DOMAIN
from sqlalchemy.exc import DBAPIError, NoSuchTableError

from boltkit.connectors.added_names import ID, VERSION
from boltkit.connectors.database import made_table
from boltkit.connectors.database.columns import Held, family
from boltkit.connectors.database.failures import verdict
from boltkit.connectors.database.made_table import ID_LENGTH, Seen, is_made_here
from boltkit.connectors.database.options import DatabaseOptions
from boltkit.connectors.database.widening import locked
from boltkit.errors import Halt, Retry
from boltkit.tables.sql_engine import reflect


class Target(NamedTuple):
    table: sa.Table
    identity: Sequence[str]  # the unique columns by which a row is known
    layout: list[Any]  # as `held_layout` gave it


def prepare(engine: sa.Engine, options: DatabaseOptions, seen: Seen, declared: Collection[str]) -> Target:
    """Raises `Halt` for a table that does not fit, and ValueError for an undeclared field that can have no column.

    After `AlreadyAdded`, the fields must be matched with the columns again.
    """
    if fault := _fault_of(options.table.rpartition(".")[2], engine.dialect):
        raise Halt(fault)
    for field in seen:
        if fault := _fault_of(field, engine.dialect):
            raise _blamed(field, declared, fault)
    table = find_table(engine, options)  # first, since the dialect learns from a connection which server it has
    kinds = made_table.first_kinds(seen, options.columns, engine.dialect)
    if table is None and not kinds.keys() <= set(declared):
        with suppress(Halt, ValueError):  # to add them one by one will show which is at fault
            table = _create(engine, options, kinds)
    if table is None:
        table = _create(engine, options, {field: kind for field, kind in kinds.items() if field in declared})
    if made_table.is_unmarked(table, engine.dialect):
        with locked(engine, table) as connection:
            if made_table.is_unmarked(table := _again(connection, table), engine.dialect):
                made_table.mark(connection, table)
            table = _again(connection, table)
    if is_made_here(table):
        while lacking := {field: kind for field, kind in kinds.items() if field not in table.c}:
            first, add = next(iter(lacking)), partial(made_table.add_columns, engine, table, lacking, declared)
            try:
                table = _made(engine, options, add, first, f"The column '{first}' cannot be added to '{options.table}'")
            except Halt as why:
                raise _blamed(first, declared, str(why)) from None
        for field in made_table.too_narrow(table, seen, options.columns, engine.dialect):
            _widen(engine, table, options, {field: seen[field]})
    with engine.connect() as connection:
        layout, table = held_layout(connection, table), _again(connection, table)
    return Target(table, _identity(table, options, list(seen)), layout)


def is_ready(target: Target, options: DatabaseOptions, seen: Seen, dialect: sa.Dialect) -> bool:
    if any(cells.kinds and field not in target.table.c for field, cells in seen.items()):
        return False
    return not (is_made_here(target.table) and made_table.too_narrow(target.table, seen, options.columns, dialect))


def held_layout(connection: sa.Connection, table: sa.Table) -> list[Any]:
    """The columns and their types, which no one can then alter until the transaction ends."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        return list(connection.exec_driver_sql("SELECT * FROM pragma_table_info(?)", (table.name,)))
    with connection.execute(sa.select(sa.text("*")).select_from(table).where(sa.false())) as nothing:
        return list(map(tuple, nothing.cursor.description))


def find_table(engine: sa.Engine, options: DatabaseOptions) -> sa.Table | None:
    schema, _, name = options.table.rpartition(".")
    with engine.connect() as connection:
        if engine.dialect.name == "sqlite":  # or a table that is created between two queries seems to have no columns
            connection.exec_driver_sql("BEGIN")
        return _reflect(connection, name, schema or None)


def _fault_of(name: str, dialect: sa.Dialect) -> str | None:
    """For the names that would not fail cleanly: PostgreSQL cuts a long one, and SQLAlchemy misreads the others."""
    if len(name.encode()) > dialect.max_identifier_length:
        return f"The name '{name}' is too long for this database. Use a shorter one"
    if not name or "\0" in name or "__[POSTCOMPILE_" in name or ("\n" in name and family(dialect) == "mysql"):
        return f"The name {name!r} cannot be used in this database. Use another"
    return None


def _blamed(field: str, declared: Collection[str], why: str) -> Halt | ValueError:
    """A declared field is in every row."""
    return Halt(why) if field in declared else ValueError(why)


def _create(engine: sa.Engine, options: DatabaseOptions, kinds: Mapping[str, Held]) -> sa.Table:
    schema, _, name = options.table.rpartition(".")
    create = partial(made_table.definition(name, schema or None, kinds, engine.dialect).create, engine)
    return _made(engine, options, create, ID, f"The table '{options.table}' cannot be created")


def _made(engine: sa.Engine, options: DatabaseOptions, make: Callable[[], None], column: str, what: str) -> sa.Table:
    """When tasks race to create something, all but one fail, and those then find that it exists."""
    failure: BaseException = Halt(f"{what}: the database changed its name. Use another")
    try:
        make()
    except DBAPIError as error:
        failure = verdict(error, engine.dialect, what)
    if (table := find_table(engine, options)) is None or column not in table.c:
        raise failure
    return table


def _widen(engine: sa.Engine, table: sa.Table, options: DatabaseOptions, seen: Seen) -> None:
    [field] = seen
    try:
        with locked(engine, table) as connection:
            table = _again(connection, table)  # another task may have got there first
            if wider := made_table.too_narrow(table, seen, options.columns, engine.dialect).get(field):
                made_table.widen_column(connection, table.c[field], wider)
    except DBAPIError as error:
        what = f"The column '{field}' of '{options.table}' must be widened, or its type fixed under `columns`"
        raise verdict(error, engine.dialect, what) from None


def _reflect(connection: sa.Connection, name: str, schema: str | None) -> sa.Table | None:
    try:
        table = reflect(connection, name, schema)
    except NoSuchTableError:
        return None
    for column in table.c:
        if isinstance(column.type, sa.JSON):
            column.type.none_as_null = True
        elif isinstance(column.type, DOMAIN):
            _restore_precision(connection, column.type)
    if connection.dialect.name == "mssql":
        _restore_times(connection, table)
    if connection.dialect.name == "sqlite":  # where SQLAlchemy overlooks UNIQUE after a type with brackets
        for index in sa.inspect(connection).get_indexes(name, schema, include_auto_indexes=True):
            if str(index["name"]).startswith("sqlite_autoindex"):
                sa.Index(index["name"], *(table.c[str(each)] for each in index["column_names"]), unique=True)
    return table


def _restore_precision(connection: sa.Connection, domain: Any) -> None:
    """SQLAlchemy leaves it out of a domain's type, as in `CREATE DOMAIN price AS numeric(6, 2)`."""
    query = sa.text(
        "SELECT coalesce(datetime_precision, numeric_precision), numeric_scale FROM information_schema.domains"
        " WHERE domain_name = :name AND domain_schema = coalesce(:schema, current_schema)"
    )
    if found := connection.execute(query, {"name": domain.name, "schema": domain.schema}).first():
        domain.data_type.precision, domain.data_type.scale = found


def _restore_times(connection: sa.Connection, table: sa.Table) -> None:
    """SQLAlchemy leaves out how many digits of a second SQL Server keeps, and that `datetimeoffset` has a zone."""
    query = sa.text(
        "SELECT COLUMN_NAME, DATA_TYPE, DATETIME_PRECISION FROM INFORMATION_SCHEMA.COLUMNS"
        " WHERE TABLE_NAME = :name AND TABLE_SCHEMA = :schema AND DATA_TYPE IN ('datetime2', 'datetimeoffset', 'time')"
    )
    place = {"name": table.name, "schema": table.schema or connection.dialect.default_schema_name}
    for name, kind, digits in connection.execute(query, place):
        table.c[name].type = getattr(mssql, kind.upper())(precision=digits, timezone=kind == "datetimeoffset")


def _again(connection: sa.Connection, table: sa.Table) -> sa.Table:
    if (found := _reflect(connection, table.name, table.schema)) is None:
        raise Retry(f"The table '{table.fullname}' has just been dropped")
    return found


def _identity(table: sa.Table, options: DatabaseOptions, fields: Sequence[str]) -> list[str]:
    key = set(options.key)
    # A partitioned table's constraints include its partition columns. These serve if every write of a row has the same.
    constant = {ID, *(key or fields)}
    usable = [each for each in unique_sets(table) if (key and each == key) or (ID in each and each <= constant)]
    lacks = [] if is_made_here(table) else [f"a column '{field}'" for field in fields if field not in table.c]
    if not usable:
        on_key = f"a unique constraint on ({', '.join(options.key)}), or " if key else ""
        beside = "fields of `key`" if key else "fields"
        lacks.append(f"{on_key}a column {ID} VARCHAR({ID_LENGTH}) UNIQUE, alone or with {beside} that partition it")
    if key and VERSION not in table.c:
        lacks.append(f"a column {VERSION} BIGINT")
    for column in table.c:
        filled = column.name in (*fields, ID, VERSION) or column is table.autoincrement_column
        if not (filled or column.nullable or column.server_default is not None):
            lacks.append(f"a default for '{column.name}', which is NOT NULL and is no field")
    if lacks:
        raise Halt(f"The table '{options.table}' lacks {'; '.join(lacks)}. Alter it, or name a new table")
    return sorted(key if key in usable else min(usable, key=lambda each: (len(each), sorted(each))))


def unique_sets(table: sa.Table) -> list[set[str]]:
    constraints = [
        each for each in table.constraints if isinstance(each, sa.PrimaryKeyConstraint | sa.UniqueConstraint)
    ]
    indexes = [each for each in table.indexes if each.unique and _covers_all_rows(each)]
    return [set(each.columns.keys()) for each in constraints] + [set(each.columns.keys()) for each in indexes]


def _covers_all_rows(index: sa.Index) -> bool:
    return not any(option.endswith("_where") and value is not None for option, value in index.dialect_kwargs.items())
