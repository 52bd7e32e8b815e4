"""`elasticsearch`: a document for each row. A row's version is the document's, so the server drops an older write.

It calls the bulk API itself, which is the same in Elasticsearch and OpenSearch. Elastic's client refuses OpenSearch.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Self
from urllib.parse import quote

import orjson
from pydantic import Field, model_validator

from boltkit.api.sink import Row
from boltkit.connectors.exact_json import exact_json
from boltkit.connectors.http.client import URLLIB3
from boltkit.connectors.search.client import BAD_REQUEST, CONFLICT, Client, SearchOptions
from boltkit.connectors.stores.sink import StoreSink, cannot_have
from boltkit.connectors.stores.tombstones import guarded
from boltkit.errors import Halt, Retry, UsageError
from boltkit.tables.series import DatedName

_MOST_ID_BYTES = 512
_RESERVED = {"_id", "_index", "_source", "_type", "_routing", "_version", "_seq_no", "_field_names", "_ignored"}
# Words in the errors that are about the index, although they come for each document as a bad request.
_OF_THE_INDEX = ("invalid_index_name", "routing_missing", "no write index", "are allowed in data streams")
_OF_A_DOCUMENT = ("mapper_parsing_exception", "document_parsing_exception", "strict_dynamic_mapping_exception")
_PASSING = ("index_closed", "maximum shards open")


class ElasticsearchOptions(SearchOptions):
    index: str = Field(min_length=1, description="An index or alias. {date} or {%Y.%m} is the tuple's time in UTC.")

    @model_validator(mode="after")
    def _has_one_index_for_a_key(self) -> Self:
        if (dated := DatedName(self.index)).fields:
            if self.key:
                raise ValueError("With `key`, the index cannot have a date, or a key would have a document in each")
            try:
                dated.check()
            except UsageError as error:
                raise ValueError(str(error)) from None
        return self


class ElasticsearchSink(StoreSink[bytes]):
    Options = ElasticsearchOptions
    options: ElasticsearchOptions

    packages = (URLLIB3,)
    batch_size = 5_000
    target_option = "index"

    @classmethod
    def refusal_of_name(cls, options: ElasticsearchOptions, name: str) -> str | None:
        return cannot_have(name) if name in _RESERVED or not all(map(str.strip, name.split("."))) else None

    def open(self) -> None:
        self._client, self._index = Client(self.options), DatedName(self.options.index)
        # The server forgets a delete's version after a minute, so the sink keeps it for good.
        self._tombstones = f"boltkit_deleted_{self.options.index}"

    def convert(self, row: Row) -> bytes:
        return b"" if row.deleted else self._action("index", row) + exact_json(row.values) + b"\n"

    def put(self, rows: list[tuple[Row, bytes]]) -> None:
        with guarded(self if self.takes_deletes else None, rows) as current:
            for at, why in self._bulk([lines for _, lines in current]).items():
                self.reject(current[at][0], why)

    def close(self) -> None:
        self._client.close()

    def note_deletes(self, rows: Sequence[Row]) -> None:
        self._bulk_whole([_line("index", self._tombstones, row.id, row.version) + b"{}\n" for row in rows])

    def find_deletes(self, ids: list[str]) -> dict[str, int]:
        path = f"/{quote(self._tombstones, safe='')}/_mget?_source=false"
        found = self._post(path, orjson.dumps({"ids": ids}), "application/json")["docs"]
        for error in (each["error"] for each in found if "error" in each):
            if error["type"] != "index_not_found_exception":
                raise Retry(f"The index '{self._tombstones}' cannot be read: {_cause(error)}")
        return {each["_id"]: each["_version"] for each in found if each.get("found")}

    def delete_older(self, rows: Sequence[Row]) -> None:
        self._bulk_whole([self._action("delete", row) for row in rows])

    def _action(self, verb: str, row: Row) -> bytes:
        index, name = self._index.at(row.time) if self._index.fields else self.options.index, self.name_of(row)
        return _line(verb, index, name if len(name.encode()) <= _MOST_ID_BYTES else row.id, row.version)

    def _bulk_whole(self, actions: list[bytes]) -> None:
        for why in self._bulk(actions).values():
            raise Halt(f"A delete cannot be carried out: {why}")

    def _bulk(self, actions: list[bytes]) -> dict[int, str]:
        """Why the server refused some of them, by their places in the list."""
        if not actions:
            return {}
        path = "/_bulk?filter_path=items.*.status,items.*.error"
        refusals = {}
        for at, item in enumerate(self._post(path, b"".join(actions), "application/x-ndjson")["items"]):
            [result] = item.values()
            if "error" in result and result["status"] != CONFLICT:  # which means that it has this version or a later
                why = refusals[at] = _cause(result["error"])
                if result["error"]["type"] in _OF_A_DOCUMENT:  # these quote it, so they may hold any words
                    continue
                if result["status"] != BAD_REQUEST or any(words in why for words in _PASSING):
                    raise Retry(f"The index cannot be written: {why}")
                if any(words in why for words in _OF_THE_INDEX):
                    raise Halt(f"The index cannot be written: {why}. Name an ordinary index, such as logs-{{date}}")
        return refusals

    def _post(self, path: str, body: bytes, content_type: str) -> Any:
        status, answer = self._client.post(path, body, content_type)
        if status >= BAD_REQUEST or not answer.keys() & {"items", "docs"}:
            raise Halt(f"The server refused the request. Check `url` and `index`. It said: {answer}")
        return answer


def _line(verb: str, index: str, name: str, version: int) -> bytes:
    action = {verb: {"_index": index, "_id": name, "version": version, "version_type": "external"}}
    return orjson.dumps(action) + b"\n"


def _cause(error: Mapping[str, Any]) -> str:
    deeper = f" ({_cause(error['caused_by'])})" if "caused_by" in error else ""
    return f"{error['type']}: {error.get('reason')}{deeper}"
