"""`lookup`: adds fields from a reference table."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, chain, islice
from types import NoneType
from typing import Any, Literal, Self, cast

from pydantic import Field, field_validator, model_validator

from boltkit.api.columns import MOST_BATCH_BYTES, Columns, is_unchanged
from boltkit.api.components import Bolt, Outputs
from boltkit.api.options import Names
from boltkit.api.tables import TableSource
from boltkit.api.timing import Wiring
from boltkit.api.tuples import Tuple
from boltkit.api.union import Inputs, aligned, all_fields, require_fields
from boltkit.data.arrays import Groups, as_integers, picked, places_repeated
from boltkit.data.column import Column, memory_bytes
from boltkit.errors import OptionError, Reject
from boltkit.operators.expression.compiler import Expression, Program
from boltkit.operators.expression.own_functions import FunctionOptions
from boltkit.operators.row_search import Condition, RowIndex
from boltkit.records.options import Fields, FieldSpec, RecordOptions
from boltkit.records.times.reader import TimeOptions
from boltkit.redaction import loggable
from boltkit.tables.by_key import CachedRows, Store, StoreTable
from boltkit.tables.options import Table, TableFile, TableWithRepeats
from boltkit.tables.shared import TableView
from boltkit.times import EARLIEST_US, MINUTE, duration_us, to_us

_VALID_FROM = "valid from (time)"


class LookupOptions(FunctionOptions, TableFile):
    by: dict[str, FieldSpec] = Field(
        {}, description="The key: fields, or a map from each to its column, or to {path: column, type: int}."
    )
    add: Fields = Field({}, description="The columns to add: names, or a map from name to type.")
    where: Expression | None = Field(None, description="A condition on the input's fields and those of `add`.")
    rows: Literal["first", "all"] = Field("first", description="all emits a tuple for each row that matches.")
    valid_from: str | None = Field(None, description="The column that says when each row came into force.")
    missing: Literal["keep", "drop", "dead_letter"] = Field("keep", description="For a key that the table lacks.")
    store: Store | None = Field(None, description="Fetch each row by its key from this kind of store, at `url`.")
    cache: int = Field(100_000, ge=0, description="With `store`: how many keys each task remembers, for `refresh`.")

    @field_validator("by", mode="before", json_schema_input_type=Names | dict[str, str | FieldSpec])
    @classmethod
    def _from_columns(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return {name: {"path": spec} if isinstance(spec, str) else spec for name, spec in given.items()}
        return {str(name): None for name in (given if isinstance(given, list) else [given])}

    @model_validator(mode="after")
    def _chooses_rows(self) -> Self:
        if not (self.by or self.where or self.valid_from):
            raise ValueError("Say which rows match: give `by`, such as {merchant: id}, or a condition in `where`")
        return self

    @model_validator(mode="after")
    def _asks_a_store_by_key(self) -> Self:
        if self.store and not self.url:
            raise ValueError(f"Give the `url` at which to reach {self.store}")
        if self.store and self.has_repeats:
            raise ValueError(
                "A `store` is asked only by key. Remove `where`, `valid_from` and `rows`, and `filter` later"
            )
        return self

    @property
    def has_repeats(self) -> bool:
        return bool(self.where or self.valid_from) or self.rows == "all"


class Lookup(Bolt):
    Options = LookupOptions
    options: LookupOptions

    @classmethod
    def declare_outputs(cls, options: LookupOptions, inputs: Inputs) -> Outputs:
        require_fields("by", options.by, inputs)
        for name in options.add:
            if name in all_fields(inputs):
                cure = f"Add it under another name, such as table_{name}: {{path: {name}}}"
                raise OptionError(("add", name), f"The input already has a field '{name}'. {cure}")
        _condition(options, inputs)
        return [*all_fields(inputs), *options.add]

    @classmethod
    def declare_wiring(cls, options: LookupOptions, inputs: Inputs) -> Wiring:
        return Wiring(needs_event_time=bool(options.valid_from) or options.is_series)

    @classmethod
    def declare_tables(cls, options: LookupOptions) -> Mapping[str, TableSource]:
        if options.store and options.url:
            return {"table": _in_store(options.store, options.url, options)}
        key = {spec.path or name: spec for name, spec in options.by.items()}
        # An added field may share the key column's name, and not its type.
        fields = {f"{name} (key)" if name in options.add else name: _at(name, spec) for name, spec in key.items()}
        file = {name: getattr(options, name) for name in TableFile.model_fields}
        start = {_VALID_FROM: FieldSpec(type="datetime", path=options.valid_from)} if options.valid_from else {}
        make = TableWithRepeats if options.has_repeats else Table
        return {"table": make(**file, key=list(fields), fields=fields | options.add | start)}

    @classmethod
    def move_task_state(cls, states: list[dict[Any, Any]], tasks: int) -> list[dict[Any, Any]]:
        return [{"misses": sum(state.get("misses", 0) for state in states[task::tasks])} for task in range(tasks)]

    def open(self) -> None:
        self._fields, self._by = all_fields(self.inputs), tuple(self.options.by)
        self._blank = [None] * len(self.options.add)
        self._added = slice(len(self._by), len(self._by) + len(self._blank))
        self._condition, self._search = _condition(self.options, self.inputs), repr(self.options)
        self._is_plain = not (self.options.has_repeats or self.options.is_series)
        self.takes_columns = is_unchanged(self, Lookup) and not (self.options.valid_from or self.options.is_series)

    def process_columns(self, batch: Columns) -> bool:
        return self._add_by_key(batch) if self._is_plain else self._add_by_search(batch)

    def _add_by_search(self, batch: Columns) -> bool:
        """It searches once for all the tuples that agree on the fields which decide a match."""
        fields = [*self._by, *(self._condition.fields if self._condition else ())]
        if (groups := batch.groups(fields)) is None:
            return False
        groups = _by_spelling(groups, map(batch.carried, fields))
        found = [self._rows_for(batch.turn_to(at)) for at in groups.firsts]
        if not all(found) and (self._by or self.options.missing == "dead_letter"):  # each such miss is reported
            return False
        blank = [self._blank] * (self.options.missing == "keep")
        added = [[row[self._added] for row in rows] or blank for rows in found]
        sizes, rows = list(map(len, added)), list(chain.from_iterable(added))
        counts, starts = groups.spread(as_integers(sizes)), as_integers(accumulate(sizes, initial=0))
        if memory_bytes(rows, MOST_BATCH_BYTES) * max(sizes) * batch.count > 4 * MOST_BATCH_BYTES * len(rows):
            return False
        if max(sizes) > 1:
            places = as_integers(chain.from_iterable(groups.spread(list(map(range, starts, starts[1:])))))
        else:
            places = picked(groups.spread(starts), places_repeated(batch.count, counts))
        if rows:
            columns = [Column.checked(list(each))[0].with_dictionary().take(places) for each in zip(*rows, strict=True)]
            self.emit_batch([*map(batch.carried, self._fields), *columns], counts)
        return True

    def _add_by_key(self, batch: Columns) -> bool:
        if (groups := batch.groups(self._by)) is None:
            return False
        table, kept = self.tables["table"], None
        if isinstance(table, CachedRows):
            groups = _by_spelling(groups, map(batch.carried, self._by))
        parts = [batch.carried(field).take(groups.firsts).plain for field in self._by]
        keys = parts[0] if len(parts) == 1 else list(zip(*parts, strict=True))
        rows = table.get_many(keys) if isinstance(table, CachedRows) else list(map(table.get, keys))
        if memory_bytes(rows, MOST_BATCH_BYTES) * batch.count > 4 * MOST_BATCH_BYTES * len(rows):
            return False
        if missed := [at for at, row in enumerate(rows) if row is None]:
            if self.options.missing == "dead_letter":
                return False
            self._count_misses(sum(map(groups.sizes().__getitem__, missed)), keys[missed[-1]])
            if self.options.missing == "drop":
                kept = groups.spread([row is not None for row in rows])
        blank = [None] * len(self._by) + self._blank
        found = list(zip(*(row or blank for row in rows), strict=True))[self._added]
        added = [Column.checked(list(each))[0].spread(groups) for each in found]
        if kept:
            added = [column.take(places_repeated(batch.count, kept)) for column in added]
        self.emit_batch([*map(batch.carried, self._fields), *added], kept)
        return True

    def process(self, tup: Tuple) -> None:
        for row in (rows := self._rows_for(tup)):
            self.emit([*aligned(tup, self._fields), *row[self._added]])
        if rows:
            return
        key = self._key_of(tup)
        if self.options.missing == "dead_letter":
            raise Reject(f"The table has no key {key!r}" if self._is_plain else "No row of the table matches")
        self._count_misses(1, key)
        if self.options.missing == "keep":
            self.emit([*aligned(tup, self._fields), *self._blank])

    def close(self) -> None:
        if isinstance(table := self.tables["table"], CachedRows):
            table.close()
        if misses := self.task_state.get("misses"):
            self.log.warning("Tuples whose key was not in the table: %s in all", f"{misses:,}")

    def _key_of(self, tup: Tuple) -> Any:
        return tup[self._by[0]] if len(self._by) == 1 else tuple(tup[field] for field in self._by)

    def _rows_for(self, tup: Tuple) -> list[Tuple]:
        if self._is_plain:
            return [] if (row := self.tables["table"].get(self._key_of(tup))) is None else [row]
        return list(islice(self._matches(tup, self._key_of(tup)), None if self.options.rows == "all" else 1))

    def _matches(self, tup: Tuple, key: Any) -> Iterator[Tuple]:
        time_us = self.stamp()[0]
        table = cast(TableView, self.tables["table"]).at(time_us)
        if table is None or not (rows := table.find_all(key)):
            return iter(())
        if (versions := table.indexes.get(name := (self._search, id(rows[0])))) is None:
            versions = table.indexes[name] = self._versions(rows)
        starts_us, indexes = versions
        after = bisect_right(starts_us, time_us)
        return indexes[after - 1].matches(tup, self._condition) if after else iter(())

    def _versions(self, rows: Sequence[Tuple]) -> tuple[list[int], list[RowIndex]]:
        """A key's rows, apart by the time from which they are valid."""
        by_start = defaultdict(list)
        for row in rows:
            by_start[to_us(row[-1]) if self.options.valid_from else EARLIEST_US].append(row)
        starts_us = sorted(by_start)
        return starts_us, [RowIndex(by_start[start_us], self._condition) for start_us in starts_us]

    def _count_misses(self, count: int, key: Any) -> None:
        if not self._by:  # that no row meets a condition is ordinary
            return
        before = self.task_state.get("misses", 0)
        misses = self.task_state["misses"] = before + count
        if not before or len(str(misses)) > len(str(before)):
            shown = loggable(repr(key))
            self.log.warning("Tuples whose key was not in the table: %s so far, the latest %s", f"{misses:,}", shown)


def _by_spelling(groups: Groups, columns: Iterable[Column]) -> Groups:
    """Splits the groups of values that are equal, such as 1 and True, since a store or a condition tells them apart."""
    for column in columns:
        if not (column.is_text or {int, NoneType}.issuperset(map(type, column.plain))):
            groups = groups.split_by(Groups.of_values(column.encoded()).codes)
    return groups


def _condition(options: LookupOptions, inputs: Inputs) -> Condition | None:
    if options.where is None:
        return None
    columns = [*[None] * len(options.by), *options.add, *[None] * bool(options.valid_from)]
    return Condition(options.where, Program(inputs, functions=options.scalar_functions()), columns)


def _in_store(store: Store, url: str, options: LookupOptions) -> StoreTable:
    key = [spec.path or name for name, spec in options.by.items()]
    spelling = options.model_dump(include={"decimal_mark", *TimeOptions.model_fields}, exclude_none=True)
    columns = (
        RecordOptions.model_validate(spelling | {"format": "json", "fields": options.add}) if options.add else None
    )
    cached_for_us = duration_us(options.refresh) if options.refresh else MINUTE
    return StoreTable(store, url, options.table, key, columns, options.cache, cached_for_us)


def _at(column: str, spec: FieldSpec) -> FieldSpec:
    return spec.model_copy(update={"path": column})
