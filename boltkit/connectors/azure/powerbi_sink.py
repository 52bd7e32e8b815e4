"""`powerbi`: appends rows to a push or streaming semantic model, which Power BI's API still calls a dataset."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Annotated, Any, Self
from urllib.parse import quote

import orjson
from pydantic import BaseModel, Field, field_validator, model_validator

from boltkit.api.components import Outputs
from boltkit.api.secrets import secrets_in
from boltkit.api.sink import Row, Sink
from boltkit.api.union import Inputs
from boltkit.connectors.azure.tokens import BearerToken
from boltkit.connectors.exact_json import as_text, require_json
from boltkit.connectors.http.client import URLLIB3, asked_wait
from boltkit.errors import Halt, OptionError, Reject, Retry

API = "https://api.powerbi.com/v1.0/myorg"

_RESOURCE = "https://analysis.windows.net/powerbi/api"
_LONGEST_TEXT = 4_000  # in UTF-16, as .NET counts
_REQUEST_BYTES = 16_000_000
_TIMEOUT_S = 60
_HIDDEN = "The field '{}' would be lost, since that is the `id_column`. Rename one of them"
_CURES = {
    401: "Check the push URL, or that the tenant lets service principals use Power BI's APIs",
    403: "Check the push URL, or make the app's identity a contributor of the workspace",
    404: "Check that the model exists, takes pushed rows, and has a column for each field",
}

Id = Annotated[str, Field(pattern=r"^[0-9A-Fa-f]{8}(-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}$")]


class PowerBiOptions(BaseModel):
    url: str | None = Field(None, repr=False, description="The model's push URL, as a ${secret:name}.")
    workspace: Id | None = Field(None, description="In place of `url`: the id of the model's workspace.")
    dataset: Id | None = Field(None, description="With `workspace`: the id of the model.")
    table: str | None = Field(None, pattern=r"[^.]", description="With `workspace`: the model's table.")
    id_column: str | None = Field(None, description="A text column that gets the tuple's id, which a repeat shares.")

    @field_validator("url")
    @classmethod
    def _is_a_url(cls, url: str | None) -> str | None:
        if url and not (any(secrets_in(url)) or url.startswith("https://")):
            raise ValueError("Give the push URL, which starts with https://. It holds a key, so write ${secret:name}")
        return url

    @model_validator(mode="after")
    def _has_one_route(self) -> Self:
        place = (self.workspace, self.dataset, self.table)
        if any(place) if self.url else not all(place):
            raise ValueError("Give either `url`, or all of `workspace`, `dataset` and `table`")
        return self


class PowerBiSink(Sink):
    Options = PowerBiOptions
    options: PowerBiOptions

    packages = (URLLIB3,)
    upserts = False
    batch_size = 10_000  # the most rows in a request

    @classmethod
    def declare_outputs(cls, options: PowerBiOptions, inputs: Inputs) -> Outputs:
        fields = super().declare_outputs(options, inputs)
        if options.id_column in fields:
            raise OptionError("id_column", _HIDDEN.format(options.id_column))
        return fields

    def open(self) -> None:
        import urllib3

        self._pool = urllib3.PoolManager(retries=False, timeout=_TIMEOUT_S)
        self._token = BearerToken(_RESOURCE)

    def close(self) -> None:
        self._pool.clear()

    def write(self, rows: Sequence[Row]) -> None:
        """One request, so that after a refusal the engine's smaller batches repeat no row."""
        records = []
        for row in rows:
            try:
                records.append(self._record(row))
            except (Reject, orjson.JSONEncodeError) as why:
                self.reject(row, str(why))
        if len(listed := b"[%b]" % b",".join(records)) > _REQUEST_BYTES:
            raise Reject("This is over Power BI's limit of 16 MB for a request")
        if records:
            self._post(listed)

    def _record(self, row: Row) -> bytes:
        cells = {name: _cell(name, each) for name, each in row.values.items()}
        if (column := self.options.id_column) in cells:
            raise Reject(_HIDDEN.format(column))
        return orjson.dumps(cells | {column: row.id} if column else cells)

    def _post(self, rows: bytes) -> None:
        from urllib3.exceptions import HTTPError

        options, headers = self.options, {"Content-Type": "application/json"}
        if not (url := options.url):
            table = quote(options.table or "", safe="")
            url = f"{API}/groups/{options.workspace}/datasets/{options.dataset}/tables/{table}/rows"
            rows, headers["Authorization"] = b'{"rows":%b}' % rows, f"Bearer {self._token()}"
        try:
            response = self._pool.request("POST", url, body=rows, headers=headers, redirect=False)
        except HTTPError as error:  # its text can quote the URL, which holds a key
            raise Retry(f"Power BI did not answer: {type(error).__name__}") from None
        status = response.status
        answer = f"Power BI answered {status}: {response.data[:300].decode(errors='replace')}"
        if status >= 500 or status in (408, 429):
            raise Retry(answer, after=asked_wait(response) or None)
        if status in (400, 413):
            raise Reject(answer)
        if status >= 300:
            raise Halt(f"{answer}. {_CURES.get(status, 'Check the options of the sink')}")


def _cell(name: str, value: Any) -> Any:
    """Power BI has numbers, booleans, times and text. Anything else goes as the text of its JSON."""
    require_json(value)
    if type(value) is int and not -(1 << 63) <= value < 1 << 63:
        raise Reject(f"'{name}' is too large for Power BI's whole numbers")
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, Decimal):
        if not value.is_finite():
            raise Reject(f"JSON cannot hold the number {value}. Replace it with `map`")
        return orjson.Fragment(str(value))
    if len((text := as_text(value)).encode("utf-16-le", "surrogatepass")) > 2 * _LONGEST_TEXT:
        raise Reject(f"'{name}' is over Power BI's limit of {_LONGEST_TEXT:,} characters")
    return text
