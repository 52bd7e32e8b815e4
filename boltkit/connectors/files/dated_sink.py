"""The base of the sinks that sort files into folders by their tuples' time."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from posixpath import join
from typing import Literal, Self

from pydantic import Field, model_validator

from boltkit.api.components import Outputs
from boltkit.api.sink import Row
from boltkit.api.undeclared import UNDECLARED, names_in
from boltkit.api.union import all_fields
from boltkit.connectors.files.column_types import ColumnType
from boltkit.connectors.files.formats import Csv, Format, JsonLines
from boltkit.connectors.files.parquet import ColumnTypes, Parquet
from boltkit.connectors.files.sink import FileSink, FileSinkOptions, Layout
from boltkit.connectors.files.store import Writable
from boltkit.connectors.new_columns import MOST_COLUMNS, check_new_columns
from boltkit.errors import OptionError, suggest
from boltkit.times import MINUTE, from_us

_HOUR = 60 * MINUTE
_LEVELS = ("year={0.year:04}", "month={0.month:02}", "day={0.day:02}", "hour={0.hour:02}")
_DEPTHS = {"none": 0, "month": 2, "day": 3, "hour": 4}
_SEGMENT = r"[\w=-]([\w.=-]*[\w=-])?"
FOLDER = rf"{_SEGMENT}(/{_SEGMENT})*/?"


class DatedFileOptions(FileSinkOptions):
    path: str = Field("", pattern=f"^({FOLDER})?$", max_length=800, description="The folder to write under.")
    format: Literal["jsonl", "csv", "parquet"] = "jsonl"
    partition: Literal["hour", "day", "month", "none"] = Field("day", description="Folders, by tuple time in UTC.")
    types: dict[str, ColumnType] = Field({}, description="Of Parquet columns. Default: by the values.")

    @model_validator(mode="after")
    def _types_need_parquet(self) -> Self:
        if self.types and self.format != "parquet":
            raise ValueError("`types` needs `format: parquet`")
        return self


class DatedFileSink(FileSink):
    options: DatedFileOptions

    store: Writable  # a subclass sets it before this class's `open`

    @classmethod
    def declare_packages(cls, options: DatedFileOptions) -> Sequence[str]:
        return ["pyarrow>=20"] if options.format == "parquet" else []

    @classmethod
    def declare_outputs(cls, options: DatedFileOptions, inputs: Mapping[str, Sequence[str]]) -> Outputs:
        fields = super().declare_outputs(options, inputs)
        for field in options.types:
            if inputs and field not in fields and UNDECLARED not in fields:
                raise OptionError(("types", field), f"No input has a field '{field}'. {suggest(field, fields)}")
        return fields

    def open(self) -> None:
        options, self._declared = self.options, list(all_fields(self.inputs))
        self.use_layout([options.format, options.path, self._declared, options.types])

    def write(self, rows: Sequence[Row]) -> None:
        if UNDECLARED not in self._declared or self.options.format == "jsonl":
            super().write(rows)
            return
        name, path, known, types = self.layout
        for run, fields in self._by_columns(rows, known):
            if fields != self.layout[2]:  # this begins a new file
                self.use_layout([name, path, fields, types])
            super().write(run)

    def by_folder(self, rows: Sequence[Row]) -> Mapping[str, Sequence[Row]]:
        pattern = join(self.options.path, *_LEVELS[: _DEPTHS[self.options.partition]], "")
        hours = {time_us // _HOUR for time_us in {row.time_us for row in rows}}
        of_hour = {hour: pattern.format(from_us(hour * _HOUR)) for hour in hours}
        if len(names := set(of_hour.values())) == 1:
            return {names.pop(): rows}
        folders = defaultdict(list)
        for row in rows:
            folders[of_hour[row.time_us // _HOUR]].append(row)
        return folders

    def format_for(self, layout: Layout) -> Format:
        name, path, fields, types = layout
        if name == "parquet":
            return Parquet(fields, ColumnTypes(self.store, join(path, "_types.json"), types, lambda: self.now))
        return Csv(fields) if name == "csv" else JsonLines()

    def create(self, folder: str, name: str, data: bytes, content_type: str, last_version: int) -> int:
        return self.store.create(folder + name, data, content_type, last_version)

    def _by_columns(self, rows: Sequence[Row], known: Sequence[str]) -> Iterator[tuple[list[Row], list[str]]]:
        """Runs of rows, with their columns. A field gets one when it is first met, and too many start afresh.

        Only its own names can refuse a row, since an owner that adopts a file must refuse the same rows.
        """
        run, columns = list[Row](), dict.fromkeys(known)
        for row in rows:
            if not row.values.keys() <= columns.keys():
                try:
                    check_new_columns(row.values.keys() - self._declared, beside=len(self._declared))
                except ValueError as why:
                    self.reject(row, str(why))
                    continue
                if len({*columns, *row.values, *self._declared}) > MOST_COLUMNS:
                    if run:
                        yield run, names_in(self._declared, [columns])
                    run, columns = [], {}
                columns |= dict.fromkeys(row.values)
            run.append(row)
        if run:
            yield run, names_in(self._declared, [columns])
