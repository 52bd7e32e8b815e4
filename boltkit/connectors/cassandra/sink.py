"""`cassandra`: a row for each row. Its version is the write's timestamp, so the server keeps the newest."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from pydantic import Field

from boltkit.api.components import Outputs
from boltkit.api.sink import Row, SinkOptions
from boltkit.api.union import all_fields
from boltkit.connectors.added_names import ID
from boltkit.connectors.cassandra.client import PACKAGES, Client, quoted
from boltkit.connectors.cassandra.values import converter
from boltkit.connectors.stores.sink import StoreSink, cannot_have, require_declared
from boltkit.errors import Halt, Reject


class CassandraOptions(SinkOptions):
    url: str = Field(repr=False, description="cassandra://user:password@host:9042/keyspace, as a ${secret:name}.")
    table: str = Field(min_length=1, description="A table that exists, with a column for each field.")


class _Statement(NamedTuple):
    prepared: Any
    columns: list[tuple[str, Callable[[Any], Any]]]  # each field, with its converter


Request = tuple[Any, list[Any]]


class CassandraSink(StoreSink[Request]):
    Options = CassandraOptions
    options: CassandraOptions

    packages = PACKAGES
    batch_size = 5_000
    target_option = "table"

    @classmethod
    def refusal_of_name(cls, options: CassandraOptions, name: str) -> str | None:
        return cannot_have(name) if name == ID else None

    @classmethod
    def declare_outputs(cls, options: CassandraOptions, inputs: Mapping[str, Sequence[str]]) -> Outputs:
        fields = super().declare_outputs(options, inputs)
        require_declared(fields, "table")
        return fields

    def open(self) -> None:
        self._client = Client(self.options.url, self.options.table)

    def convert(self, row: Row) -> Request:
        if (verb := "delete" if row.deleted else "insert") not in self.cache:
            self.cache[verb] = self._delete() if row.deleted else self._insert()
        prepared, columns = self.cache[verb]
        values = [convert(row.values.get(field)) for field, convert in columns]
        if row.deleted:
            return prepared, [row.version, *values]
        return prepared, [*values, row.version] if self.options.key else [*values, row.id, row.version]

    def put(self, rows: list[tuple[Row, Request]]) -> None:
        try:
            answers = self._client.run([request for _, request in rows])
        except BaseException:
            self.cache.clear()  # the table may have been altered
            raise
        for (row, _), answer in zip(rows, answers, strict=True):
            if isinstance(answer, Exception):
                self.reject(row, str(answer))

    def close(self) -> None:
        self._client.close()

    def _insert(self) -> _Statement:
        fields = list(all_fields(self.inputs))
        columns = self._columns(fields if self.options.key else [*fields, ID])
        names, marks = ", ".join(quoted(each.name) for each in columns), ", ".join("?" * len(columns))
        prepared = self._client.prepare(f"INSERT INTO {{table}} ({names}) VALUES ({marks}) USING TIMESTAMP ?")
        return self._statement(prepared, fields, prepared.column_metadata)

    def _delete(self) -> _Statement:
        where = " AND ".join(f"{quoted(each.name)} = ?" for each in self._columns(self.options.key))
        prepared = self._client.prepare(f"DELETE FROM {{table}} USING TIMESTAMP ? WHERE {where}")
        return self._statement(prepared, self.options.key, prepared.column_metadata[1:])

    def _statement(self, prepared: Any, fields: Sequence[str], bound: Sequence[Any]) -> _Statement:
        primary = {each.name for each in self._client.table().primary_key}
        converters = [(_not_null if each.name in primary else converter)(each.name, each.type) for each in bound]
        return _Statement(prepared, list(zip(fields, converters, strict=False)))

    def _columns(self, names: Sequence[str]) -> list[Any]:
        """Halts unless the table can hold each row once."""
        table, key = self._client.table(), self.options.key
        primary = [each.name for each in table.primary_key]
        if key and {self._client.column(field).name for field in key} != set(primary):
            raise Halt(f"The primary key of '{table.name}' is {primary}, so `key` must name just those fields")
        if not key and ID not in primary:
            cure = f"Set `key: [{', '.join(primary)}]`, or end the primary key with a text column {ID}"
            raise Halt(f"Rows with the same primary key would replace each other in '{table.name}'. {cure}")
        columns = [self._client.column(name) for name in names]
        for each in columns:
            if each.cql_type.startswith("list<"):
                raise Halt(f"A repeated write would double the items of '{each.name}'. Make it frozen<{each.cql_type}>")
        return columns


def _not_null(name: str, column_type: Any) -> Callable[[Any], Any]:
    convert = converter(name, column_type)

    def convert_key(value: Any) -> Any:
        if value is None:
            raise Reject(f"'{name}' is null, and is part of the primary key")
        return convert(value)

    return convert_key
