"""The `table` sink."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, ClassVar, Self
from urllib.parse import quote
from uuid import UUID

from pydantic import Field, model_validator
from xxhash import xxh32_hexdigest

from boltkit.api.components import Outputs
from boltkit.api.options import Names
from boltkit.api.sink import Row, SinkOptions
from boltkit.api.undeclared import UNDECLARED
from boltkit.api.updates import DELETED
from boltkit.connectors.azure.sink import HTTP_OPTIONS
from boltkit.connectors.azure.target import AzureTarget, Identity
from boltkit.connectors.azure.versioned_sink import SWEEP, Item, Stored, VersionedSink, stored_name
from boltkit.connectors.exact_json import as_text
from boltkit.connectors.stores.text import one_spelling
from boltkit.errors import OptionError, Reject, suggest
from boltkit.plan import Service

_VERSION = "RowVersion"
_RESERVED = {"PartitionKey", "RowKey", "Timestamp", _VERSION}
_MAX_FIELDS = 255 - len(_RESERVED)
_MAX_NAME_LENGTH = 255
_MAX_KEY_LENGTH = 512  # 1 KiB of UTF-16
_MAX_VALUE_BYTES = 64 << 10
_MAX_ENTITY_BYTES = 1 << 20
_MAX_GROUP_ENTITIES = 100
_MAX_GROUP_BYTES = 1 << 20  # a request may take 4 MiB, and escaping can triple a text
_EARLIEST = datetime(1601, 1, 1, tzinfo=UTC)


class TableSinkOptions(SinkOptions, AzureTarget):
    service: ClassVar[Service] = "table"

    table: str = Field(pattern=r"^[A-Za-z][A-Za-z0-9]{2,62}$")
    partition_by: Names = Field([], description="The fields that make PartitionKey. Default: one of 16 hex digits.")

    @model_validator(mode="after")
    def _one_partition_for_a_key(self) -> Self:
        if self.key and not set(self.partition_by) <= set(self.key):
            raise ValueError("Each field of `partition_by` must be in `key`, or a key could have several rows")
        return self


class TableSink(VersionedSink):
    Options = TableSinkOptions
    options: TableSinkOptions

    packages = ("azure-data-tables>=12.6,<13",)
    extra = "table"

    @classmethod
    def declare_target(cls, options: TableSinkOptions) -> str:
        return options.table

    @classmethod
    def declare_outputs(cls, options: TableSinkOptions, inputs: Mapping[str, Sequence[str]]) -> Outputs:
        for label, fields in inputs.items():
            if why := _refusal(f"'{label}'", [field for field in fields if field != UNDECLARED]):
                raise OptionError("table", why)
            for field in options.partition_by:
                if field not in fields:
                    raise OptionError("partition_by", f"'{label}' has no field '{field}'. {suggest(field, fields)}")
        return super().declare_outputs(options, inputs)

    def connect(self, place: str | Identity) -> Any:
        from azure.data.tables import TableClient

        if isinstance(place, str):
            return TableClient.from_connection_string(place, self.options.table, **HTTP_OPTIONS)
        return TableClient(place.endpoint, self.options.table, credential=place.credential, **HTTP_OPTIONS)

    def open(self) -> None:
        super().open()
        self._takes_any_name = UNDECLARED in self.fields

    def item(self, row: Row) -> Item:
        values = {field: value for field, value in row.values.items() if value is not None}
        if self._takes_any_name and (why := _refusal("The row", values)):
            raise Reject(why)
        body = {"PartitionKey": self._partition_key(row), "RowKey": row.id, _VERSION: _property(row.version)}
        body |= {stored_name(field, _RESERVED): _property(value) for field, value in values.items()}
        size_bytes = sum(_size_bytes(name, value) for name, value in body.items())
        if size_bytes > _MAX_ENTITY_BYTES:
            raise Reject(f"The row takes {size_bytes:,} bytes, and a table allows {_MAX_ENTITY_BYTES:,}")
        return Item(row, body, size_bytes)

    def groups(self, items: list[Item]) -> Iterable[list[Item]]:
        partitions = defaultdict(list)
        for item in items:
            partitions[item.body["PartitionKey"]].append(item)
        for members in partitions.values():
            count = min(_MAX_GROUP_ENTITIES, _MAX_GROUP_BYTES // max(item.size_bytes for item in members))
            yield from (members[at : at + count] for at in range(0, len(members), count))

    def save(self, items: list[Item], stored: Mapping[str, Stored]) -> list[str]:
        from azure.core import MatchConditions
        from azure.data.tables import UpdateMode

        replace = {"mode": UpdateMode.REPLACE, "match_condition": MatchConditions.IfNotModified}
        operations = [
            ("update", body, replace | {"etag": stored[row.id].etag}) if row.id in stored else ("create", body)
            for row, body, _ in items
        ]
        return [reply["etag"] for reply in self.client.submit_transaction(operations)]

    def look_up(self, item: Item) -> Stored:
        found = self.client.get_entity(item.body["PartitionKey"], item.row.id, select=_VERSION)
        return Stored(found[_VERSION].value, found.metadata["etag"])

    def tombstones(self, sweep: int) -> Iterable[Any]:
        found: Iterable[Any] = self.client.query_entities(f"{DELETED} eq true and {SWEEP} le {sweep}L")
        return found

    def remove(self, tombstone: Any) -> None:
        from azure.core import MatchConditions

        unchanged = {"etag": tombstone.metadata["etag"], "match_condition": MatchConditions.IfNotModified}
        self.client.delete_entity(tombstone["PartitionKey"], tombstone["RowKey"], **unchanged)

    def _partition_key(self, row: Row) -> str:
        if not self.options.partition_by:
            return xxh32_hexdigest(row.id.encode())[0]
        texts = (as_text(one_spelling(row.values[field])) for field in self.options.partition_by)
        # A key cannot hold / \ # or ?, and the service mishandles a % in one.
        key = ",".join(quote(text, safe=":").replace("~", "%7E").replace("%", "~") for text in texts)
        if len(key) > _MAX_KEY_LENGTH:
            raise Reject(f"The PartitionKey has {len(key):,} characters, and a table allows {_MAX_KEY_LENGTH}")
        return key


def _refusal(owner: str, fields: Collection[str]) -> str | None:
    if len(fields) > _MAX_FIELDS:
        return f"{owner} has {len(fields)} fields, and a table holds {_MAX_FIELDS}"
    for field in fields:
        if not field.isidentifier() or len(stored_name(field, _RESERVED)) > _MAX_NAME_LENGTH:
            return f"A table cannot have a property '{field}'. Rename it with `map`"
    return None


def _property(value: Any) -> Any:
    """The value in one of the table's own types, or else as text."""
    kind = type(value)
    if kind is int and -(1 << 63) <= value < 1 << 63:
        return value, "Edm.Int64"
    # The client would read a time with no offset in the machine's zone.
    if kind is datetime and value.tzinfo and value >= _EARLIEST:
        return value.astimezone(UTC)
    return value if kind in (str, float, bool, bytes, UUID) else as_text(value)


def _size_bytes(name: str, value: Any) -> int:
    data = value.encode("utf-16-le") if type(value) is str else value
    size_bytes = len(data) if type(data) is bytes else 16
    if size_bytes > _MAX_VALUE_BYTES:
        raise Reject(f"The field '{name}' takes {size_bytes:,} bytes, and a table allows {_MAX_VALUE_BYTES:,}")
    return 12 + 2 * len(name) + size_bytes
