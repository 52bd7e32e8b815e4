"""Putting a batch in a table, within one transaction. A row replaces another only if its version is higher."""

from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from types import NoneType
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from boltkit.connectors.added_names import ID, VERSION
from boltkit.connectors.database.columns import family
from boltkit.connectors.database.target import Target, unique_sets

Batch = Mapping[str, list[Any]]  # by column
Put = Callable[[sa.Connection, Target, Batch, bool], None]

SPELT_DIFFERENTLY = "The table treats this key as equal to another that is spelt differently. Use a binary collation"

_DUPLICATE_IN_MYSQL = 1062


def put_anywhere(connection: sa.Connection, target: Target, batch: Batch, replace: bool) -> None:
    """Standard SQL, for any dialect."""
    table = target.table
    given, rows = _bound(table, batch)
    same_row = sa.and_(*(table.c[name] == given[name] for name in target.identity))
    insert = table.insert().from_select(list(given), sa.select(*given.values()).where(~sa.exists().where(same_row)))
    connection.execute(insert, rows)
    if replace:
        older = sa.func.coalesce(table.c[VERSION], -1) < given[VERSION]
        changes = {name: cell for name, cell in given.items() if name not in target.identity}
        connection.execute(table.update().where(same_row, older).values(changes), rows)


def put_in_mysql(connection: sa.Connection, target: Target, batch: Batch, replace: bool) -> None:
    """MySQL's usual collations take "a", "A" and "á" for one key, so a row could overwrite that of another key."""
    most_bytes = connection.exec_driver_sql("SELECT @@max_allowed_packet").scalar_one()
    _require_small_rows(batch, most_bytes)
    if not (connection.dialect.driver == "pymysql" and _insert_many(connection, target, batch, replace, most_bytes)):
        put_anywhere(connection, target, batch, replace)
    key = [target.table.c[name] for name in target.identity]
    if any(column.name != ID and isinstance(column.type, sa.String) for column in key):
        given = set(rows_of({column.name: batch[column.name] for column in key}))
        as_bytes = sa.tuple_(
            *(spelling(each, connection.dialect) if isinstance(each.type, sa.String) else each for each in key)
        )
        encoded = [tuple(part.encode() if type(part) is str else part for part in each) for each in given]
        found = sa.select(sa.func.count()).where(sa.tuple_(*key).in_(given), as_bytes.in_(encoded))
        if connection.scalar(found) != len(given):
            raise ValueError(SPELT_DIFFERENTLY)


def _insert_many(connection: sa.Connection, target: Target, batch: Batch, replace: bool, most_bytes: int) -> bool:
    """Statements of many rows each, where they can serve. LOAD DATA would cut a bad value rather than refuse it."""
    if replace and any(each != set(target.identity) for each in unique_sets(target.table)):
        return False  # a clash in another unique column would replace that other row
    names = connection.dialect.identifier_preparer
    columns, cells = ", ".join(map(names.quote, batch)), ", ".join(["%s"] * len(batch))
    statement = f"INSERT INTO {names.format_table(target.table)} ({columns}) VALUES ({cells})"
    if replace:  # the version comes last, since each assignment sees those before it
        changed = map(names.quote, [*(name for name in batch if name not in (*target.identity, VERSION)), VERSION])
        newer = f"coalesce({VERSION}, -1) < VALUES({VERSION})"
        changes = (f"{name} = IF({newer}, VALUES({name}), {name})" for name in changed)
        statement += f" ON DUPLICATE KEY UPDATE {', '.join(changes)}"
    cursor: Any = connection.connection.cursor()
    cursor.max_stmt_length = min(cursor.max_stmt_length, most_bytes - 16)
    try:
        with cursor:
            cursor.executemany(statement, list(_for_the_driver(connection, target, batch)))
    except connection.dialect.loaded_dbapi.IntegrityError as error:
        if error.args[0] != _DUPLICATE_IN_MYSQL:
            raise
        return False  # a repeat. Standard SQL passes over the rows that got in before it, too
    return True


def put_in_sqlite(connection: sa.Connection, target: Target, batch: Batch, replace: bool) -> None:
    statement = _upsert(target, batch, f"VALUES ({', '.join('?' * len(batch))})", replace)
    driver: Any = connection.connection.driver_connection  # which needs no list of the rows
    driver.executemany(statement, _for_the_driver(connection, target, batch))


def put_in_postgresql(connection: sa.Connection, target: Target, batch: Batch, replace: bool) -> None:
    """COPY is the quickest way in, but cannot pass over a row that is there. Such a batch goes by a temporary table."""
    from psycopg import errors

    driver: Any = connection.connection.driver_connection
    table, columns = _table_name(target), ", ".join(map(_quoted, batch))

    def copy_into(name: str) -> None:
        with driver.cursor() as cursor, cursor.copy(f"COPY {name} ({columns}) FROM STDIN") as copy:
            for row in _for_the_driver(connection, target, batch):
                copy.write_row(row)

    if not replace:
        try:
            with driver.transaction():
                copy_into(table)
            return
        except (errors.UniqueViolation, errors.FeatureNotSupported):  # a repeat, or row-level security
            pass
    with driver.transaction():
        driver.execute(f"CREATE TEMP TABLE boltkit_batch ON COMMIT DROP AS SELECT {columns} FROM {table} WITH NO DATA")
        copy_into("pg_temp.boltkit_batch")
        driver.execute(_upsert(target, batch, "SELECT * FROM pg_temp.boltkit_batch", replace))


def delete(connection: sa.Connection, target: Target, batch: Batch) -> None:
    table = target.table
    given, rows = _bound(table, batch)
    conditions = [table.c[name] == given[name] for name in target.identity]
    if family(dialect := connection.dialect) in ("mysql", "mssql"):  # to which "a" and "A" may be one key
        texts = [name for name in target.identity if isinstance(table.c[name].type, sa.String)]
        conditions += [spelling(table.c[name], dialect) == spelling(given[name], dialect) for name in texts]
    older = sa.func.coalesce(table.c[VERSION], -1) < given[VERSION]
    connection.execute(table.delete().where(*conditions, older), rows)


BY_DRIVER: dict[str, Put] = {"psycopg": put_in_postgresql, "pysqlite": put_in_sqlite}


def put_for(dialect: sa.Dialect) -> Put:
    return put_in_mysql if family(dialect) == "mysql" else BY_DRIVER.get(dialect.driver, put_anywhere)


def _bound(table: sa.Table, batch: Batch) -> tuple[dict[str, sa.BindParameter[Any]], list[dict[str, Any]]]:
    """A parameter for each column, and their values in each row."""
    given = {name: sa.bindparam(f"boltkit_{at}", type_=table.c[name].type) for at, name in enumerate(batch)}
    return given, [{each.key: cell for each, cell in zip(given.values(), row, strict=True)} for row in rows_of(batch)]


def _require_small_rows(batch: Batch, most_bytes: int) -> None:
    """MySQL drops the connection at a statement that is too long, which would look like an outage for ever."""
    if sum(map(_most_escaped_bytes, batch.values())) <= most_bytes:
        return
    for row in rows_of(batch):
        if (size_bytes := sum(map(_escaped_bytes, row))) > most_bytes:
            raise ValueError(f"The row takes up to {size_bytes:,} bytes, and max_allowed_packet is {most_bytes:,}")


def _most_escaped_bytes(cells: list[Any]) -> int:
    """No cell of the column takes more. Text and small numbers need no call for each."""
    classes = set(map(type, cells)) - {NoneType}
    if classes == {str}:
        return 256 + 8 * max(map(len, filter(None, cells)), default=0)
    return 1024 if classes <= {int, float, bool, datetime} else max(map(_escaped_bytes, cells))


def _escaped_bytes(cell: Any) -> int:
    """At most, with room for the SQL around it."""
    return 256 + 2 * len(cell if type(cell) is bytes else str(cell).encode())


def spelling(text: sa.ColumnElement[Any], dialect: sa.Dialect) -> sa.ColumnElement[bytes]:
    """Text as bytes, which no collation takes for other text."""
    if family(dialect) == "mysql":
        return sa.cast(sa.cast(text, mysql.CHAR(charset="utf8mb4")), sa.LargeBinary)
    return sa.cast(sa.cast(text, sa.NVARCHAR()), sa.LargeBinary)


def _upsert(target: Target, batch: Batch, source: str, replace: bool) -> str:
    action = "NOTHING"
    if replace:
        changes = ", ".join(
            f"{_quoted(name)} = excluded.{_quoted(name)}" for name in batch if name not in target.identity
        )
        action = f"UPDATE SET {changes} WHERE coalesce(stored.{VERSION}, -1) < excluded.{VERSION}"
    columns, identity = ", ".join(map(_quoted, batch)), ", ".join(map(_quoted, target.identity))
    return f"INSERT INTO {_table_name(target)} AS stored ({columns}) {source} ON CONFLICT ({identity}) DO {action}"


def _for_the_driver(connection: sa.Connection, target: Target, batch: Batch) -> Iterator[tuple[Any, ...]]:
    dialect, columns = connection.dialect, {}
    for name, cells in batch.items():
        convert = target.table.c[name].type.dialect_impl(dialect).bind_processor(dialect)
        columns[name] = list(map(convert, cells)) if convert else cells
    return rows_of(columns)


def rows_of(batch: Batch) -> Iterator[tuple[Any, ...]]:
    return zip(*batch.values(), strict=True)


def _table_name(target: Target) -> str:
    return ".".join(_quoted(part) for part in (target.table.schema, target.table.name) if part)


def _quoted(name: str) -> str:
    """SQLAlchemy's own quoting also doubles %, which is wrong for a statement with no parameters."""
    return '"' + name.replace('"', '""') + '"'
