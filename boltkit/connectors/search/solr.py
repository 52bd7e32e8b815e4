"""`solr`: a document for each row.

With `key`, the sink reads what is stored, and replaces an older row on the condition that Solr's own `_version_` of the
document has not changed meanwhile.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Any
from urllib.parse import urlencode

import orjson
from pydantic import Field

from boltkit.api.options import Period
from boltkit.api.sink import Row
from boltkit.api.union import all_fields
from boltkit.connectors.added_names import VERSION
from boltkit.connectors.exact_json import as_text
from boltkit.connectors.http.client import URLLIB3
from boltkit.connectors.search.client import BAD_REQUEST, CONFLICT, Client, SearchOptions
from boltkit.connectors.stores.sink import StoreSink, cannot_have
from boltkit.connectors.stores.tombstones import guarded
from boltkit.errors import Halt, Reject, Retry

Document = dict[str, Any]

_VERSION = f"{VERSION}_l"  # in Solr's default schema, a name that ends in _l is a long
_MUST_NOT_EXIST = -1
_TRIES = 5
# Solr keeps names like _root_ for itself, and its default configuration renames those with other characters.
_ALLOWED_NAME = re.compile(rf"(?!_.*_$|{_VERSION}$)[\w.-]+", re.ASCII)
_LACKING = re.compile(
    r"(?:(?:unknown|undefined) field:? ['\"]?([\w.-]+)['\"]?|missing mandatory uniqueKey field: \S+)$"
)


class SolrOptions(SearchOptions):
    collection: str = Field(pattern=r"^\w[\w.-]*$", description="A collection or a core, which must exist.")
    id_field: str = Field("id", description="The schema's uniqueKey.")
    commit_within: Period = Field(timedelta(seconds=1), description="How soon a search must find a new document.")


class SolrSink(StoreSink[Document]):
    Options = SolrOptions
    options: SolrOptions

    packages = (URLLIB3,)
    batch_size = 5_000
    target_option = "collection"

    @classmethod
    def refusal_of_name(cls, options: SolrOptions, name: str) -> str | None:
        if name == options.id_field:
            return None if options.key == [name] else cannot_have(name, ", unless that is the `key`")
        return None if _ALLOWED_NAME.fullmatch(name) else cannot_have(name)

    def open(self) -> None:
        options, self._client = self.options, Client(self.options)
        declared, within = all_fields(self.inputs), options.commit_within
        self._documents = _Collection(self._client, options.collection, options.id_field, declared, within)
        beside = f"{options.collection}_boltkit_deleted"
        self._tombstones = _Collection(self._client, beside, "id", (), within)

    def convert(self, row: Row) -> Document:
        document = {name: _as_field(value) for name, value in row.values.items() if value is not None}
        document[self.options.id_field] = self.name_of(row)
        if self.options.key:
            document[_VERSION] = str(row.version)
        return document

    def put(self, rows: list[tuple[Row, Document]]) -> None:
        if not self.options.key:  # a repeat replaces a document with the same one
            self._documents.update([document for _, document in rows])
            return
        with guarded(self if self.takes_deletes else None, rows) as current:
            self._documents.put_newer([document for _, document in current])

    def close(self) -> None:
        self._client.close()

    def note_deletes(self, rows: Sequence[Row]) -> None:
        self._tombstones.put_newer([{"id": row.id, _VERSION: str(row.version)} for row in rows])

    def find_deletes(self, ids: list[str]) -> dict[str, int]:
        return {name: version for name, (version, _) in self._tombstones.versions(ids).items()}

    def delete_older(self, rows: Sequence[Row]) -> None:
        self._documents.delete_older({self.name_of(row): row.version for row in rows})


class _Collection:
    def __init__(
        self, client: Client, name: str, id_field: str, declared: Sequence[str], commit_within: timedelta
    ) -> None:
        self._client, self._name, self._id = client, name, id_field
        self._needed = {*declared, id_field, _VERSION}  # any other field is in only some documents
        self._update = f"/{name}/update?commitWithin={commit_within // timedelta(milliseconds=1)}"
        self._keeps_versions = False

    def versions(self, ids: list[str]) -> dict[str, tuple[int, int]]:
        """The row's version and Solr's own, for each document that exists."""
        # `ids` asks for a list even of one document. Without the last setting, Solr would expand ${...} in an id.
        asked = {"id": ids, "ids": "", "fl": f"{self._id},{_VERSION},_version_"}
        path, body = f"/{self._name}/get?expandMacros=false", urlencode(asked, doseq=True).encode()
        status, answer = self._client.post(path, body, "application/x-www-form-urlencoded")
        if status >= BAD_REQUEST:
            raise Halt(f"'{self._name}' cannot be read by id: {answer['error']['msg']}")
        found = answer["response"]["docs"]
        return {str(each[self._id]): (int(each.get(_VERSION, -1)), each["_version_"]) for each in found}

    def put_newer(self, documents: list[Document]) -> None:
        def changes(stored: Mapping[str, tuple[int, int]]) -> list[Document]:
            found = (stored.get(each[self._id], (-1, _MUST_NOT_EXIST)) for each in documents)
            pairs = zip(documents, found, strict=True)
            return [each | {"_version_": own} for each, (version, own) in pairs if version < int(each[_VERSION])]

        if newer := documents and self._change([each[self._id] for each in documents], changes):
            self._require_versions(newer[0][self._id])

    def delete_older(self, versions: Mapping[str, int]) -> None:
        def changes(stored: Mapping[str, tuple[int, int]]) -> Document:
            older = [{"id": name, "_version_": own} for name, (was, own) in stored.items() if was < versions[name]]
            return {"delete": older} if older else {}

        self._change(list(versions), changes)

    def update(self, changes: Any) -> bool:
        """False if another write came first."""
        status, answer = self._client.post(self._update, orjson.dumps(changes))
        if status != BAD_REQUEST:
            return status != CONFLICT
        why = answer["error"]["msg"]
        if (lacking := _LACKING.search(why)) and lacking[1] in {*self._needed, None}:
            raise Halt(f"The schema of '{self._name}' does not fit: {why}. Add the field, or correct `id_field`")
        raise ValueError(why)  # Solr stops at a bad document, and the engine finds it

    def _change(self, ids: list[str], changes_for: Callable[[Mapping[str, tuple[int, int]]], Any]) -> Any:
        """Returns the changes that it made."""
        for _ in range(_TRIES):
            if not (changes := changes_for(self.versions(ids))) or self.update(changes):
                return changes
        raise Retry(f"Another writer keeps changing the same documents of '{self._name}'")

    def _require_versions(self, written: str) -> None:
        """A schema may drop the fields that it does not know, without a word."""
        if not self._keeps_versions and any(version < 0 for version, _ in self.versions([written]).values()):
            raise Halt(f"The schema of '{self._name}' does not keep '{_VERSION}'. Add it as a stored plong")
        self._keeps_versions = True


def _as_field(value: Any) -> Any:
    """Solr would cut a number to fit its field, but checks one that comes as text. An object would be a command."""
    kind = type(value)
    if kind is str or kind is bool or (kind in (int, float) and -(1 << 31) <= value < 1 << 31 and value == int(value)):
        return value
    if kind is float:
        text = repr(value)
        if text[-1] in "nf":
            raise Reject(f"Solr cannot hold the number {value}. Replace it with `map`")
        return text.upper().replace("+", "") if "e" in text else text
    if kind is datetime and value.tzinfo:
        if value.microsecond % 1_000:
            raise Reject(f"Solr would cut {value.isoformat()} to milliseconds. With `map`, cut it or make it text")
        return value.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    if kind is date:
        return f"{value}T00:00:00Z"
    if kind in (list, tuple) and not any(item is None or isinstance(item, list | tuple) for item in value):
        return [_as_field(item) for item in value]
    return as_text(value)
