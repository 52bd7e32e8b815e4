"""Matches undeclared fields with a table's columns. Their names come from the data, so a bad one is its row's fault."""

from collections.abc import Collection, Mapping, Sequence
from operator import attrgetter
from typing import Any

import sqlalchemy as sa

from boltkit.api.sink import Row
from boltkit.connectors.added_names import ID, VERSION
from boltkit.connectors.database.made_table import is_made_here
from boltkit.connectors.new_columns import check_new_columns, new_names


def with_column_names(
    rows: Sequence[Row], names: Sequence[str], declared: Collection[str], table: sa.Table | None, dialect: sa.Dialect
) -> list[Row]:
    """A field goes to the column of its name, or else to one that differs only in letter case. Raises ValueError.

    `names` are those that have a value in these rows.
    """
    writable = [each.name for each in _for_fields(table) if not _is_generated(each, dialect)]
    known = dict.fromkeys([*writable, *declared])
    new = new_names(names, known)
    _require_room(new, table)
    by_lower_case = {name.lower(): name for name in reversed([*known, *new])}
    met = set[str]().union(*(row.values for row in rows))
    columns = {name: name if name in known else by_lower_case.get(name.lower()) for name in met}
    if all(name == column for name, column in columns.items()):
        return list(rows)
    return [row._replace(values=_renamed(row.values, columns)) for row in rows]


def always_written(table: sa.Table | None, *, is_keyed: bool) -> list[str]:
    """These columns get null where a row lacks their field, so that nothing stays from an earlier row of its key."""
    return [each.name for each in _for_fields(table) if not _has_default(each) and (is_keyed or not each.nullable)]


def by_defaults(rows: Sequence[Row], table: sa.Table | None) -> list[tuple[list[Row], set[str]]]:
    """Runs of rows that leave the same columns to their defaults, and so can share a statement."""
    defaulted = {column.name for column in _for_fields(table) if _has_default(column)}
    runs, deleted = list[tuple[list[Row], set[str]]](), set[str]()
    for row in sorted(rows, key=attrgetter("version")):
        left_out = defaulted.difference(row.values)
        needs_its_delete = left_out and row.id in deleted  # or those columns would keep the deleted row's values
        if not runs or (not row.deleted and (left_out != runs[-1][1] or needs_its_delete)):
            runs.append(([], left_out))
            deleted.clear()
        runs[-1][0].append(row)
        if row.deleted:
            deleted.add(row.id)
    return runs


def _require_room(new: Sequence[str], table: sa.Table | None) -> None:
    taken = {ID, VERSION, *map(str.lower, () if table is None else table.c.keys())}
    for name in new:
        if name.lower() in taken:
            raise ValueError(f"The column '{name}' is filled by the sink or the database. Drop that field with `map`")
        if table is not None and not is_made_here(table):
            raise ValueError(f"The table '{table.fullname}' has no column {name!r}. Add it, or drop the field")
    check_new_columns(new, beside=len(taken))


def _renamed(values: dict[str, Any], columns: Mapping[str, str | None]) -> dict[str, Any]:
    """A name that has only nulls may have no column."""
    renamed: dict[str, Any] = {}
    for name, value in values.items():
        if (column := columns[name]) is None:
            continue
        if renamed.get(column) is None:
            renamed[column] = value
        elif value is not None:
            raise ValueError(f"Two of its fields would share the column {column!r}. Rename one with `map`")
    return renamed


def _for_fields(table: sa.Table | None) -> list[sa.Column[Any]]:
    return [] if table is None else [column for column in table.c if column.name not in (ID, VERSION)]


def _has_default(column: sa.Column[Any]) -> bool:
    return column.server_default is not None or column is column.table.autoincrement_column


def _is_generated(column: sa.Column[Any], dialect: sa.Dialect) -> bool:
    return bool(column.computed or (column.identity and (column.identity.always or dialect.name == "mssql")))
