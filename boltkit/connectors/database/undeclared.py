"""Matches undeclared fields with a table's columns. Their names come from the data, so a bad one is its row's fault."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa

from boltkit.api.sink import Row
from boltkit.connectors.added_names import ID, VERSION
from boltkit.connectors.database.made_table import is_made_here

_MOST_COLUMNS = 1_000  # MySQL and SQL Server allow few more


def with_column_names(rows: Sequence[Row], declared: Collection[str], table: sa.Table | None) -> list[Row]:
    """A field goes to the column of its name, or else to one that differs only in letter case. Raises ValueError."""
    known = dict.fromkeys([*(column.name for column in _for_fields(table)), *declared])
    by_lower_case = {name.lower(): name for name in reversed(known)}
    columns = {
        name: name if name in known else by_lower_case.setdefault(name.lower(), name)
        for name in dict.fromkeys(name for row in rows for name in row.values)
    }
    for name in columns:
        if name.lower() in (ID, VERSION):
            raise ValueError(f"The sink keeps '{name}' for itself. Rename that field with `map`")
    if columns.keys() <= known.keys():
        return list(rows)
    renamed = [row._replace(values=_renamed(row.values, columns, known)) for row in rows]
    if new := list(dict.fromkeys(name for row in renamed for name in row.values if name not in known)):
        if table is not None and not is_made_here(table):
            raise ValueError(f"The table '{table.fullname}' has no column {new[0]!r}. Add it, or drop the field")
        if len(known) + len(new) > _MOST_COLUMNS:
            raise ValueError(f"Its fields would give the table over {_MOST_COLUMNS:,} columns. Declare those you need")
    return renamed


def by_defaults(rows: Sequence[Row], table: sa.Table | None) -> list[tuple[list[Row], set[str]]]:
    """The rows that can share a statement, and the columns that it leaves to their defaults. Deletes come first."""
    defaulted = [column.name for column in _for_fields(table) if _has_default(column)]
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(name for name in defaulted if name not in row.values)].append(row)
    return [(groups[lacking], set(lacking)) for lacking in sorted(groups, key=len, reverse=True)]


def always_written(table: sa.Table | None) -> list[str]:
    """These columns are null where a row lacks their field, so that nothing stays from an earlier row of its key."""
    return [column.name for column in _for_fields(table) if not _has_default(column)]


def _renamed(values: dict[str, Any], columns: dict[str, str], known: Collection[str]) -> dict[str, Any]:
    """A null needs no new column."""
    renamed = {}
    for name, value in values.items():
        if (column := columns[name]) in renamed:
            raise ValueError(f"Two of its fields would share the column {column!r}. Rename one with `map`")
        if value is not None or column in known:
            renamed[column] = value
    return renamed


def _for_fields(table: sa.Table | None) -> list[sa.Column[Any]]:
    return [] if table is None else [column for column in table.c if column.name not in (ID, VERSION)]


def _has_default(column: sa.Column[Any]) -> bool:
    return column.server_default is not None or column is column.table.autoincrement_column
