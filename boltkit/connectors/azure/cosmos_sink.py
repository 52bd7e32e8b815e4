"""The `cosmos` sink."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from pydantic import Field

from boltkit.api.sink import Row, SinkOptions
from boltkit.api.undeclared import UNDECLARED
from boltkit.api.updates import DELETED
from boltkit.connectors.azure.sink import HTTP_OPTIONS
from boltkit.connectors.azure.target import AzureTarget, Identity
from boltkit.connectors.azure.versioned_sink import SWEEP, Item, Stored, VersionedSink, stored_name
from boltkit.connectors.exact_json import require_json
from boltkit.connectors.stores.text import one_spelling
from boltkit.errors import Reject, UsageError
from boltkit.jsonlines import plain
from boltkit.plan import Service

_NAME = r"^[^/\\#?\x00-\x1f]{0,254}[^/\\#?\x00-\x20]$"
_VERSION = "_version"
# A field stored as `ttl` would make its document expire.
_RESERVED = {"id", "ttl", _VERSION, "_rid", "_self", "_etag", "_ts", "_attachments", "_lsn"}
_MAX_ITEM_BYTES = 2 << 20
_MAX_KEY_BYTES = {1: 101, 2: 2048}  # by the version of the container's hash
_PARTITION_FULL = 403, 1014  # that of one partition key, so other rows still fit
_MAX_EXACT = 1 << 53  # its numbers are doubles
# The client takes 0 retries to mean its default. The account's own endpoint leads to the region that takes writes.
_SETTINGS: dict[str, Any] = {**HTTP_OPTIONS, "retry_total": 1, "enable_endpoint_discovery": False}


class CosmosSinkOptions(SinkOptions, AzureTarget):
    service: ClassVar[Service] = "cosmos"

    database: str = Field(pattern=_NAME)
    container: str = Field(pattern=_NAME, description="With `key`, it is partitioned by /id or by fields of the key.")


class CosmosSink(VersionedSink):
    Options = CosmosSinkOptions
    options: CosmosSinkOptions

    batch_size = 200

    @classmethod
    def declare_target(cls, options: CosmosSinkOptions) -> str:
        return f"{options.database}/{options.container}"

    def connect(self, place: str | Identity) -> Any:
        from azure.cosmos import CosmosClient

        if isinstance(place, str):
            return CosmosClient.from_connection_string(place, **_SETTINGS)
        return CosmosClient(place.endpoint, place.credential, **_SETTINGS)

    def open(self) -> None:
        super().open()
        options = self.options
        self._container = self.client.get_database_client(options.database).get_container_client(options.container)
        try:
            with self.outages():
                partitioning = self._container.read()["partitionKey"]
            self._paths = [[step.strip('"') for step in path.split("/")[1:]] for path in partitioning["paths"]]
            self._max_key_bytes = _MAX_KEY_BYTES[partitioning.get("version", 1)]
            self._check_partitioning()
        except Exception:
            self.close()
            raise

    def _check_partitioning(self) -> None:
        allowed = ["id", *(stored_name(field, _RESERVED) for field in self.options.key or self.fields)]
        for name, *_ in self._paths:
            if name not in allowed and UNDECLARED not in allowed:
                raise UsageError(
                    f"The container '{self.options.container}' is partitioned by /{name}, which is not "
                    f"{'in `key`' if self.options.key else 'a field of the input'}. "
                    f"Add it, or use a container partitioned by one of: /{', /'.join(allowed)}"
                )

    def item(self, row: Row) -> Item:
        require_json(row.values)
        body = {stored_name(field, _RESERVED): value for field, value in row.values.items()}
        body |= {name: one_spelling(body.get(name)) for name, *_ in self._paths}
        body = _exact(plain(body)) | {"id": row.id, _VERSION: row.version}
        if (size_bytes := len(json.dumps(body, separators=(",", ":")))) > _MAX_ITEM_BYTES:
            raise Reject(f"The row takes {size_bytes:,} bytes, and Cosmos DB allows {_MAX_ITEM_BYTES:,}")
        for value in self._partition_key(body):
            if isinstance(value, list | dict) or len(str(value).encode()) > self._max_key_bytes:
                raise Reject(f"A partition key must be a single value of at most {self._max_key_bytes:,} bytes")
        return Item(row, body, size_bytes)

    def groups(self, items: list[Item]) -> Iterable[list[Item]]:
        return ([item] for item in items)

    def save(self, items: list[Item], stored: Mapping[str, Stored]) -> list[str]:
        from azure.core import MatchConditions

        [(row, body, _)] = items
        if old := stored.get(row.id):
            unchanged = {"etag": old.etag, "match_condition": MatchConditions.IfNotModified}
            reply = self._container.replace_item(row.id, body, no_response=True, **unchanged)
        else:
            reply = self._container.create_item(body, no_response=True)
        return [reply.get_response_headers()["etag"]]

    def look_up(self, item: Item) -> Stored:
        found = self._container.read_item(item.row.id, self._partition_of(item.body))
        return Stored(found.get(_VERSION, -1), found["_etag"])

    def tombstones(self, sweep: int) -> Iterable[Any]:
        query = f"SELECT * FROM c WHERE c.{DELETED} = true AND c.{SWEEP} <= {sweep}"
        found: Iterable[Any] = self._container.query_items(query, enable_cross_partition_query=True)
        return found

    def remove(self, tombstone: Any) -> None:
        from azure.core import MatchConditions

        unchanged = {"etag": tombstone["_etag"], "match_condition": MatchConditions.IfNotModified}
        self._container.delete_item(tombstone["id"], self._partition_of(tombstone), **unchanged)

    def is_refusal(self, error: Any) -> bool:
        clashes = error.status_code == 409 and "unique index" in str(error).lower()
        return super().is_refusal(error) or clashes or (error.status_code, error.sub_status) == _PARTITION_FULL

    def _partition_of(self, body: dict[str, Any]) -> Any:
        """Its partition key, as the client takes it."""
        from azure.cosmos.partition_key import NullPartitionKeyValue

        key = self._partition_key(body)
        return key if len(key) > 1 else NullPartitionKeyValue if key[0] is None else key[0]

    def _partition_key(self, body: dict[str, Any]) -> list[Any]:
        key = []
        for path in self._paths:
            value: Any = body
            for step in path:
                if not isinstance(value, dict) or step not in value:
                    raise Reject(f"The row has nothing at /{'/'.join(path)}, the container's partition key")
                value = value[step]
            key.append(value)
        return key


def _exact(value: Any) -> Any:
    """The value, with each integer that a double would round turned into text."""
    if type(value) is dict:
        return {name: _exact(item) for name, item in value.items()}
    if type(value) is list:
        return [_exact(item) for item in value]
    return str(value) if type(value) is int and abs(value) > _MAX_EXACT else value
