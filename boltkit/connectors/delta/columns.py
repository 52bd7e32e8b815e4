"""Matches fields with a table's columns, and turns rows into Arrow tables."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any
from urllib.parse import quote

import pyarrow as pa  # type: ignore[import-untyped,unused-ignore]

from boltkit.api.sink import Row
from boltkit.api.undeclared import UNDECLARED, names_in, value_of
from boltkit.connectors.added_names import VERSION
from boltkit.connectors.files.cells import as_array
from boltkit.connectors.files.column_types import arrow_type, changed_types
from boltkit.connectors.new_columns import check_new_columns, names_with_values, new_names
from boltkit.errors import Halt, Reject
from boltkit.kernels.records import columns_of

_LONGEST_FOLDER = 255


class Columns:
    """Delta takes names that differ only in letter case for the same."""

    def __init__(
        self,
        fields: Sequence[str],
        key: Sequence[str],
        partition_by: Sequence[str],
        types: Mapping[str, str],
        reject: Callable[[Row, str], None],
    ) -> None:
        self.key, self.partition_by = key, partition_by
        self._fields, self._types, self._reject = fields, types, reject
        self._declared = {field.lower(): field for field in fields}

    def lacking(self, schema: pa.Schema, rows: Sequence[Row]) -> pa.Schema:
        """The columns to add for these rows. A field that has only been null gets its column later."""
        present, fields = {name.lower() for name in schema.names}, []
        met = names_with_values(rows) if UNDECLARED in self._fields else []
        check_new_columns(new_names(met, [*present, *self._declared]), beside=len(present))
        wanted = {*met, *self._fields}
        names = [name for name in names_in(self._fields, (row.values for row in rows)) if name in wanted]
        for field in new_names(names, present):
            cells = {field: [row.values.get(field) for row in rows]}
            if name := self._types.get(field) or changed_types({}, cells).get(field):
                fields.append((field, arrow_type(name)))
                present.add(field.lower())
            elif field in (*self.key, *self.partition_by):
                raise Reject(f"'{field}' is null, so its column cannot be created yet. Name its type under `types`")
        if self.key and VERSION not in present:
            fields.append((VERSION, pa.int64()))
        if not (fields or present):
            raise Reject("Every field is null, so the table cannot be created yet. Name the types under `types`")
        return pa.schema(fields)

    def is_filled(self, name: str) -> bool:
        """Whether a row decides this column's value. Any other column belongs to someone else."""
        return name.lower() in self._declared or UNDECLARED in self._fields or name == VERSION

    def fitting(self, schema: pa.Schema, partitions: Sequence[str], rows: Sequence[Row]) -> tuple[list[Row], pa.Table]:
        """Rejects the rows that do not fit, and returns the rest, also as a table."""
        arrays, faults, fields = {}, self._clashes(rows), list(self._declared.values())
        declared = dict(
            zip(self._declared, zip(*columns_of([row.values for row in rows], fields), strict=True), strict=True)
        )
        for column in schema:
            if b"delta.generationExpression" in (column.metadata or ()) and not self.is_filled(column.name):
                continue
            cells, classes = declared.get(column.name.lower()) or self._other_cells(column, rows)
            try:
                arrays[column.name] = _array(column, cells, rows, column.name in partitions, classes)
            except Reject:
                faults = _faults(column, cells, rows, column.name in partitions) | faults
        for at, why in faults.items():
            self._reject(rows[at], why)
        if faults:
            return self.fitting(schema, partitions, [row for at, row in enumerate(rows) if at not in faults])
        return list(rows), pa.table(arrays)

    def _other_cells(self, column: pa.Field, rows: Sequence[Row]) -> tuple[list[Any], set[type] | None]:
        """Of a column that no declared field fills, with their classes where those are known."""
        if column.name == VERSION:
            return [row.version for row in rows], {int}
        if UNDECLARED in self._fields:
            return [value_of(row.values, column.name) for row in rows], None
        if not column.nullable:
            raise Halt(f"The column '{column.name}' is NOT NULL, and no field has that name. Add one with `map`")
        return [None] * len(rows), None

    def _clashes(self, rows: Sequence[Row]) -> dict[int, str]:
        """`validate` has looked at the declared fields."""
        return {
            at: f"Two of its fields, or a field and {VERSION}, would share a column. Rename one with `map`"
            for at, row in enumerate(rows if UNDECLARED in self._fields else ())
            if len({VERSION, *map(str.lower, row.values)}) <= len(row.values)
        }


def _array(
    column: pa.Field, cells: Sequence[Any], rows: Sequence[Row], is_partition: bool, classes: set[type] | None = None
) -> pa.Array:
    array = as_array(cells, column.type, classes)
    nulls = (row for cell, row in zip(cells, rows, strict=True) if cell is None)
    if array.null_count and not column.nullable and not all(row.deleted for row in nulls):
        raise Reject("it is null")
    if is_partition and pa.types.is_string(column.type):
        for text in array.unique().drop_null().to_pylist():
            if text in ("", "__HIVE_DEFAULT_PARTITION__"):
                raise Reject("a partition of that name stands for null")
            if len(f"{column.name}={quote(text, safe='')}") > _LONGEST_FOLDER:
                raise Reject("it is too long for the name of a folder")
    return array


def _faults(column: pa.Field, cells: Sequence[Any], rows: Sequence[Row], is_partition: bool) -> dict[int, str]:
    faults = {}
    for at, (cell, row) in enumerate(zip(cells, rows, strict=True)):
        try:
            _array(column, [cell], [row], is_partition)
        except Reject as why:
            faults[at] = (
                f"'{column.name}' does not fit its column of {column.type}: {why}. "
                "Convert it with `map`, or give a new table the right type under `types`"
            )
    return faults
