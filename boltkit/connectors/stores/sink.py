"""The base of a sink that converts each row by itself, and then writes those that it could convert."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Generic, TypeVar

from boltkit.api.components import Outputs
from boltkit.api.sink import Row, Sink, SinkOptions
from boltkit.api.undeclared import UNDECLARED
from boltkit.api.union import all_fields
from boltkit.connectors.stores.text import key_text
from boltkit.errors import OptionError, Reject

Stored = TypeVar("Stored")


class StoreSink(Sink, Generic[Stored]):
    options: SinkOptions

    can_delete = True
    target_option: ClassVar[str]  # the option at which `validate` reports a field that the store cannot have

    @classmethod
    def refusal_of_name(cls, options: Any, name: str) -> str | None:
        """Why no field can have this name. A declared one then fails `validate`, and any other costs only its row."""
        return None

    @classmethod
    def declare_outputs(cls, options: Any, inputs: Mapping[str, Sequence[str]]) -> Outputs:
        fields = super().declare_outputs(options, inputs)
        for name in fields:
            if name != UNDECLARED and (why := cls.refusal_of_name(options, name)):
                raise OptionError(cls.target_option, why)
        return fields

    def convert(self, row: Row) -> Stored:
        """The row in the store's own form. Raise `Reject` if the store cannot hold it unchanged."""
        raise NotImplementedError

    def put(self, rows: list[tuple[Row, Stored]]) -> None:
        """Write at least one row, as `write` would."""
        raise NotImplementedError

    def write(self, rows: Sequence[Row]) -> None:
        if converted := self._converted(rows):
            self.put(converted)

    def pass_over(self, rows: Sequence[Row]) -> None:
        self._converted(rows)

    def name_of(self, row: Row) -> str:
        """Its key as text, by which other programs can find it. A row with no such text goes by its id."""
        key = self.options.key
        return (key and key_text([row.values.get(field) for field in key])) or row.id

    def _converted(self, rows: Sequence[Row]) -> list[tuple[Row, Stored]]:
        converted = []
        for row in self._well_named(rows) if UNDECLARED in all_fields(self.inputs) else rows:
            try:
                converted.append((row, self.convert(row)))
            except Reject as why:
                self.reject(row, str(why))
        return converted

    def _well_named(self, rows: Sequence[Row]) -> Iterator[Row]:
        names = set[str]().union(*(row.values for row in rows))
        refusals = {name: why for name in names if (why := self.refusal_of_name(self.options, name))}
        for row in rows:
            if refusals and (why := next(filter(None, map(refusals.get, row.values)), None)):
                self.reject(row, why)
            else:
                yield row


def cannot_have(name: str, unless: str = "") -> str:
    return f"The store cannot have a field called {name!r}{unless}. Rename it with `map`"


def require_declared(fields: Iterable[str], option: str) -> None:
    if UNDECLARED in fields:
        raise OptionError(option, "This sink must know its columns beforehand. List them in the spout's `fields`")
