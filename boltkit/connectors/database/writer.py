"""Writes a batch of rows to the table, and commits it."""

import time
from collections.abc import Collection, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import compress
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import SQLAlchemyError

from boltkit.api.sink import Row
from boltkit.api.undeclared import UNDECLARED, names_in
from boltkit.connectors.added_names import ID, VERSION
from boltkit.connectors.database.cells import fitted
from boltkit.connectors.database.columns import cells_of, family
from boltkit.connectors.database.failures import verdict
from boltkit.connectors.database.made_table import AlreadyAdded, Seen, is_made_here, require_sort
from boltkit.connectors.database.options import DatabaseOptions
from boltkit.connectors.database.staging import Staging
from boltkit.connectors.database.statements import Batch, delete, put_for
from boltkit.connectors.database.target import Target, find_table, held_layout, is_ready, prepare
from boltkit.connectors.database.tombstones import Tombstones
from boltkit.connectors.database.undeclared import always_written, by_defaults, with_column_names
from boltkit.connectors.new_columns import names_with_values, new_names
from boltkit.errors import Halt
from boltkit.kernels.records import columns_of

_FRESH_S = 1  # reading a table's definition again for each of many bad rows would take most of the time
_MYSQL_SESSION = (
    # Otherwise it may cut a value to fit, number a row whose id is 0, and read a time in the server's zone.
    "SET sql_mode = CONCAT_WS(',', NULLIF(@@sql_mode, ''), 'STRICT_ALL_TABLES', 'NO_AUTO_VALUE_ON_ZERO')",
    "SET time_zone = '+00:00', lock_wait_timeout = 10",
    "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",  # or tasks deadlock on the gaps between rows
)


class Writer:
    def __init__(
        self, engine: sa.Engine, options: DatabaseOptions, fields: Sequence[str], task: int | None = None
    ) -> None:
        """`task` is given if rows can be deleted."""
        self._engine, self._options, self._fields, self._task = engine, options, fields, task
        self._declared = {*fields, *options.columns} - {UNDECLARED}
        self._tombstones: Tombstones | None = None
        self._staging = Staging(engine)
        self._put = self._staging.put if engine.dialect.name == "mssql" else put_for(engine.dialect)
        self._target: Target | None = None
        self._prepared_s = 0.0
        sa.event.listen(engine, "connect", self._set_up_session)

    def write(self, rows: Sequence[Row], replaced: Sequence[Row] = ()) -> None:
        """The `replaced` rows are not stored, but shape the table and are refused as if they were."""
        if len(rows) + len(replaced) == 1:
            # Before a row or the table is blamed, rule out a rival's insert and an altered table.
            with suppress(ValueError, Halt):
                return self._attempt(rows, replaced)
            if time.monotonic() > self._prepared_s + _FRESH_S:
                self._target = None
        return self._attempt(rows, replaced)

    def close(self) -> None:
        self._staging.drop()

    def _attempt(self, stored: Sequence[Row], replaced: Sequence[Row]) -> None:
        dialect = self._engine.dialect
        commit = self._commit_undeclared if UNDECLARED in self._fields else partial(self._commit, self._fields)
        try:
            while not commit(stored, replaced):
                self._target = None
        except (SQLAlchemyError, dialect.loaded_dbapi.Error) as error:
            failure = verdict(error, dialect, f"The table '{self._options.table}' cannot be written")
            if not isinstance(failure, ValueError):
                self._target = None
            raise failure from None

    def _commit_undeclared(self, stored: Sequence[Row], replaced: Sequence[Row]) -> bool:
        rows, table = [*stored, *replaced], self._target.table if self._target else None
        met = names_with_values(rows)
        if table is None or new_names(met, table.c.keys()):
            table = find_table(self._engine, self._options)  # someone may have added their columns
        rows = with_column_names(rows, met, self._declared, table, self._engine.dialect)
        fields = [*self._fields, *always_written(table, is_keyed=bool(self._options.key))]
        for run, left_out in by_defaults(rows, table):
            last = {row.id: row for row in run}
            earlier = [row for row in run if last[row.id] is not row]
            names = names_in(fields, (row.values for row in run))
            if not self._commit(names, list(last.values()), earlier, left_out):
                return False
        return True

    def _commit(
        self, names: Sequence[str], stored: Sequence[Row], replaced: Sequence[Row], left_out: Collection[str] = ()
    ) -> bool:
        """False if the table has been altered since it was last read."""
        rows = [*stored, *replaced]
        names = list(map(str, names))  # the kernel takes no subclass, which SQLAlchemy's names are
        columns, classes = columns_of([row.values for row in rows], names)
        seen = dict(zip(names, map(cells_of, columns, classes), strict=True))
        if self._target is None or not is_ready(self._target, self._options, seen, self._engine.dialect):
            try:
                self._target = prepare(self._engine, self._options, seen, self._declared)
            except AlreadyAdded:
                return False
            self._prepared_s = time.monotonic()
            if self._task is not None:
                self._tombstones = Tombstones(self._engine, self._target.table, self._task)
        with self._engine.connect() as connection:
            if held_layout(connection, self._target.table) != self._target.layout:
                return False
            batch = self._batch(self._target, rows, seen)
            batch = {name: cells[: len(stored)] for name, cells in batch.items() if name not in left_out}
            self._apply(connection, self._target, stored, batch)
            connection.commit()
        return True

    def _apply(self, connection: sa.Connection, target: Target, rows: Sequence[Row], batch: Batch) -> None:
        if self._tombstones is None:
            self._put(connection, target, batch, bool(self._options.key))
            return
        admitted = self._tombstones.admit(connection, rows)
        if any(deletes := [row.deleted for row in rows]):  # first, since a new row may need a unique value of theirs
            keys = {name: list(compress(batch[name], deletes)) for name in (*target.identity, VERSION)}
            delete(connection, target, keys)
        if any(puts := [is_admitted and not row.deleted for row, is_admitted in zip(rows, admitted, strict=True)]):
            self._put(connection, target, {name: list(compress(cells, puts)) for name, cells in batch.items()}, True)

    def _batch(self, target: Target, rows: Sequence[Row], seen: Seen) -> Batch:
        columns, made_here, batch = target.table.c, is_made_here(target.table), {}
        for field, cells in seen.items():
            if field in columns:
                if made_here and field not in self._options.columns:
                    require_sort(columns[field], cells, self._engine.dialect)
                batch[field] = fitted(columns[field], cells, self._engine.dialect)
        if ID in columns:
            batch[ID] = [row.id for row in rows]
        if VERSION in columns:
            batch[VERSION] = [row.version for row in rows]
        for name in target.identity:
            if name != ID and None in batch[name]:
                raise ValueError(f"'{name}' is null, so a unique constraint cannot tell this row from a repeat")
        return batch

    def _set_up_session(self, connection: Any, _: object) -> None:
        if self._engine.driver == "psycopg":
            connection.prepare_threshold = None  # a prepared statement fails once a column has been widened
        elif family(self._engine.dialect) == "mysql":
            with closing(connection.cursor()) as cursor:
                for statement in _MYSQL_SESSION:
                    cursor.execute(statement)
