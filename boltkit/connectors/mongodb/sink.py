"""`mongodb`: a document for each row. Filters hold only the row's id and version, so no value is ever an operator."""

from collections.abc import Mapping
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from boltkit.api.sink import Row, SinkOptions
from boltkit.connectors.added_names import VERSION
from boltkit.connectors.mongodb.tombstones import MongoTombstones
from boltkit.connectors.mongodb.values import as_document
from boltkit.connectors.stores.sink import StoreSink, cannot_have
from boltkit.connectors.stores.tombstones import guarded
from boltkit.errors import Halt, MissingExtra, Retry, UsageError

if TYPE_CHECKING:
    from pymongo import MongoClient

_DUPLICATE_KEY = 11000
# A bad value, too deep, a name with $, a bad DBRef, a name with a dot, a validator, parallel arrays, too large,
# a bad location, too large to index, too large after an update.
_CODES_OF_A_ROW = {_DUPLICATE_KEY, 2, 15, 52, 55, 57, 121, 171, 10334, 16755, 17280, 17419, 17420}
# A wrong password, an illegal operation, a missing or changed shard key (three), bad options, a bad name, a write
# concern that cannot be met (two), an unknown command (two), a view, a database that is spelt in another case.
_LASTING_CODES = {18, 20, 61, 66, 31025, 72, 73, 79, 100, 59, 115, 166, 13297}
_BAD_VALUE = 2  # for a whole command, it is about an option
_SHARDING = "Shard the collection by _id or by fields of `key`"

Document = dict[str, Any]
Refusals = dict[str, Mapping[str, Any]]  # by the id of the document


class MongoOptions(SinkOptions):
    url: str = Field(repr=False, description="A mongodb:// or mongodb+srv:// URL, as a ${secret:name}.")
    database: str | None = Field(None, description="Default: the one in the URL.")
    collection: str = Field(pattern=r"^[^$\x00]+$", description="It is created if need be.")


class MongoSink(StoreSink[Document]):
    Options = MongoOptions
    options: MongoOptions

    packages = ("pymongo>=4.10,<5",)
    batch_size = 10_000
    target_option = "collection"

    @classmethod
    def refusal_of_name(cls, options: MongoOptions, name: str) -> str | None:
        return cannot_have(name) if name in ("_id", VERSION) or name.startswith("$") else None

    def open(self) -> None:
        self._client = _client(self.options.url)
        from pymongo import ReadPreference, WriteConcern
        from pymongo.errors import ConfigurationError

        try:
            database = self._client.get_database(self.options.database)
        except ConfigurationError:
            raise UsageError("The `url` names no database, so set `database`") from None
        # A write that a failover or a crash can take back would be lost, since the task has moved on.
        concern: dict[str, Any] = {"w": "majority", "j": True} | database.write_concern.document
        self._collection = database.get_collection(
            self.options.collection, write_concern=WriteConcern(**concern), read_preference=ReadPreference.PRIMARY
        )

    def convert(self, row: Row) -> Document:
        return {} if row.deleted else {"_id": row.id, **as_document(row.values), VERSION: row.version}

    def put(self, rows: list[tuple[Row, Document]]) -> None:
        from pymongo.errors import OperationFailure, PyMongoError

        try:
            with guarded(MongoTombstones(self._collection) if self.takes_deletes else None, rows) as current:
                refusals = self._put([document for _, document in current]) if current else {}
        except PyMongoError as error:
            code = error.code if isinstance(error, OperationFailure) else None
            if code in _CODES_OF_A_ROW - {_BAD_VALUE}:
                raise
            raise _failure(code, str(error).partition(", Timeout:")[0].partition(", full error:")[0]) from None
        for row, _ in rows:
            if row.id in refusals:
                self.reject(row, refusals[row.id]["errmsg"])

    def close(self) -> None:
        self._client.close()

    def _put(self, documents: list[Document]) -> Refusals:
        self._require_unique_ids()
        if not self.options.key:
            refusals = self._send(documents, "insert")
        else:  # an upsert is slower, and needs the shard key, which most users may not look up
            stored = self._versions(documents)
            refusals = {name: {"code": _DUPLICATE_KEY} for name in stored}
            refusals |= self._send([each for each in documents if each["_id"] not in stored], "insert")
            if self._client.is_mongos:
                self._drop_older_copies(documents)
        if not refusals:
            return {}
        clashes = [each for each in documents if refusals.get(each["_id"], {}).get("code") == _DUPLICATE_KEY]
        return self._settle(clashes, refusals) if clashes else refusals

    def _settle(self, clashes: list[Document], refusals: Refusals) -> Refusals:
        """Leaves out those that clashed only with another write of themselves, rather than in some other index."""
        if self.options.key:  # what is there may be an older version
            refusals |= self._send(clashes, "replace")
        stored = self._versions(clashes)
        for each in clashes:
            if stored.get(each["_id"], -1) >= (each[VERSION] if self.options.key else 0):
                del refusals[each["_id"]]
            elif "errmsg" not in refusals[each["_id"]]:
                raise Halt(f"MongoDB did not replace a document. {_SHARDING}")
        return refusals

    def _require_unique_ids(self) -> None:
        if "checked" not in self.cache:
            name = self.options.collection
            found = self._collection.database.command(
                "listCollections", filter={"name": name}, nameOnly=True, authorizedCollections=True
            )
            if any(each.get("type") == "timeseries" for each in found.get("cursor", {}).get("firstBatch", ())):
                raise Halt(
                    f"'{name}' is a time series collection, where _id is not unique, so a repeated write would be "
                    "stored twice. Name an ordinary collection"
                )
            self.cache["checked"] = True

    def _versions(self, documents: list[Document]) -> dict[str, int]:
        return dict(self._copies(documents))

    def _copies(self, documents: list[Document]) -> list[tuple[str, int]]:
        """The ids and versions that are stored, in rising order."""
        found = self._collection.find({"_id": {"$in": [each["_id"] for each in documents]}}, [VERSION])
        return sorted((each["_id"], each.get(VERSION, -1)) for each in found)

    def _drop_older_copies(self, documents: list[Document]) -> None:
        """An _id is unique only in its shard, so two owners of a task can each insert a version of one key."""
        for (name, version), (next_name, next_version) in pairwise(self._copies(documents)):
            if name == next_name and version < next_version:
                self._collection.delete_many({"_id": name, VERSION: version})

    def _send(self, documents: list[Document], how: Literal["insert", "replace"]) -> Refusals:
        from pymongo import ReplaceOne
        from pymongo.errors import BulkWriteError

        try:
            if documents and how == "insert":
                self._collection.insert_many(documents, ordered=False)
            elif documents:
                self._collection.bulk_write([ReplaceOne(_older(each), each) for each in documents], ordered=False)
        except BulkWriteError as error:
            refusals = {documents[each["index"]]["_id"]: each for each in error.details["writeErrors"]}
            failures = [each for each in refusals.values() if not _is_a_rows_fault(each)]
            if failures := failures or error.details["writeConcernErrors"]:
                raise _failure(failures[0]["code"], failures[0]["errmsg"]) from None
            return refusals
        return {}


def _is_a_rows_fault(error: Mapping[str, Any]) -> bool:
    return error["code"] in _CODES_OF_A_ROW or "cannot contain array" in error["errmsg"]  # said of a shard key


def _failure(code: int | None, cause: str) -> Halt | Retry:
    lasts = code in _LASTING_CODES or code == _BAD_VALUE
    cure = f". {_SHARDING}" if lasts and "shard key" in cause.lower() else ""
    return (Halt if lasts else Retry)(f"MongoDB cannot be written: {cause.rstrip('.')}{cure}")


def _older(document: Document) -> Document:
    return {"_id": document["_id"], VERSION: {"$lt": document[VERSION]}}


def _client(url: str) -> "MongoClient[Document]":
    try:
        from pymongo import MongoClient
    except ImportError:
        raise MissingExtra("The `mongodb` sink", "mongodb") from None
    from pymongo.errors import InvalidURI

    try:
        return MongoClient(url, connect=False, uuidRepresentation="standard")
    except (InvalidURI, ValueError):
        raise UsageError("`url` must be like mongodb://host/database, with any password percent-encoded") from None
