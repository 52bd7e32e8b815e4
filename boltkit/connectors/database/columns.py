"""Chooses the type of column that can hold some values. Only a column of numbers is ever widened."""

from collections import Counter
from collections.abc import Collection
from datetime import date, datetime
from decimal import Decimal
from typing import Any, Literal, NamedTuple
from uuid import UUID

import sqlalchemy as sa
from sqlalchemy.dialects import mssql, mysql, postgresql
from sqlalchemy.types import TypeEngine, UserDefinedType

from boltkit.connectors.database.options import Kind

# "long" is an integer that a double may round. A "mixed" column is SQLite's, where each number keeps its own type.
Held = Kind | Literal["long", "mixed"]

MAX_EXACT = 1 << 53
NUMBERS: set[Held] = {"int", "long", "float", "decimal", "mixed"}


class Cells(NamedTuple):
    """A field's values in some rows."""

    values: list[Any]
    classes: set[type]  # of those that are not None
    kinds: set[Held]


class _NoType(UserDefinedType[Any]):
    cache_ok = True

    def get_col_spec(self, **_: Any) -> str:
        return ""


_TYPES: dict[Held, TypeEngine[Any]] = {
    "str": sa.Text()
    .with_variant(sa.NVARCHAR(), "mssql")
    .with_variant(mysql.LONGTEXT(charset="utf8mb4"), "mysql", "mariadb"),
    "int": sa.BigInteger(),
    "float": sa.Double(),
    "decimal": sa.Numeric().with_variant(mysql.DECIMAL(65, 30), "mysql", "mariadb"),
    "bool": sa.Boolean(),
    "datetime": sa.DateTime(timezone=True).with_variant(mysql.DATETIME(fsp=6), "mysql", "mariadb"),
    "local_datetime": sa.DateTime().with_variant(mssql.DATETIME2(), "mssql"),  # type: ignore[no-untyped-call]
    "date": sa.Date(),
    "bytes": sa.LargeBinary().with_variant(mysql.LONGBLOB(), "mysql", "mariadb"),
    "uuid": sa.String(36).with_variant(sa.Uuid(), "postgresql"),
    "json": sa.JSON().with_variant(postgresql.JSONB(), "postgresql"),
    "mixed": _NoType(),
}
_BY_CLASS: dict[type, Held] = {
    str: "str",
    float: "float",
    Decimal: "decimal",
    bool: "bool",
    date: "date",
    bytes: "bytes",
    UUID: "uuid",
}
_SORTS: dict[Held, str] = dict.fromkeys(NUMBERS, "numbers") | {
    "datetime": "times",
    "local_datetime": "times with no offset",
    "date": "dates",
    "bool": "booleans",
    "uuid": "UUIDs",
    "bytes": "bytes",
    "json": "JSON",
    "str": "text",
}
_BY_SQL_NAME: dict[str, Held] = {
    "TEXT": "str",
    "LONGTEXT": "str",
    "BIGINT": "int",
    "DOUBLE": "float",
    "DOUBLE_PRECISION": "float",
    "BOOLEAN": "bool",
    "TINYINT": "bool",
    "DATETIME": "datetime",
    "DATE": "date",
    "BLOB": "bytes",
    "BYTEA": "bytes",
    "LONGBLOB": "bytes",
    "UUID": "uuid",
    "JSON": "json",
    "JSONB": "json",
}


def family(dialect: sa.Dialect) -> str:
    return "mysql" if dialect.name == "mariadb" else dialect.name


def is_synapse(dialect: sa.Dialect) -> bool:
    return getattr(dialect, "is_synapse", False)


def sql_type(kind: Held) -> TypeEngine[Any]:
    return _TYPES[kind]


def kind_of(value: Any) -> Held:
    if type(value) is int:
        return "int" if abs(value) <= MAX_EXACT else "long" if -(1 << 63) <= value < 1 << 63 else "decimal"
    if type(value) is datetime:
        return "datetime" if value.tzinfo else "local_datetime"
    return _BY_CLASS.get(type(value), "json")


def cells_of(values: list[Any], classes: set[type]) -> Cells:
    """Only integers and times need a look at each value."""
    kinds = {_BY_CLASS.get(cls, "json") for cls in classes - {int, datetime}}
    if datetime in classes:
        kinds.update(kind_of(each) for each in values if type(each) is datetime)
    if int in classes:
        integers = [each for each in values if type(each) is int]
        kinds.update(["int"] if max(-min(integers), max(integers)) <= MAX_EXACT else map(kind_of, integers))
    return Cells(values, classes, kinds)


def sort_of(kind: Held) -> str:
    return _SORTS[kind]


def first_kind(cells: Cells, dialect: sa.Dialect) -> Held:
    """The kind for a new column, which is the commonest. Text comes last, since it often stands for a missing value."""
    counts = Counter(sort_of(kind_of(value)) for value in cells.values if value is not None)
    winner = max(sorted(cells.kinds), key=lambda kind: (kind != "str", counts[sort_of(kind)]))
    return widest(cells.kinds & NUMBERS, dialect) if winner in NUMBERS else in_dialect(winner, dialect)


def widest(numbers: Collection[Held], dialect: sa.Dialect) -> Held:
    """The narrowest column that holds numbers of all these kinds."""
    if set(numbers) <= {"int", "long"}:
        return "int"
    if set(numbers) <= {"int", "float"}:
        return "float"
    return "mixed" if dialect.name == "sqlite" else "decimal" if family(dialect) in ("postgresql", "mysql") else "str"


def belongs(value: Held, column: Held, dialect: sa.Dialect) -> bool:
    return column in ("json", in_dialect(value, dialect)) or sort_of(value) == sort_of(column)


def kind_of_column(column: sa.Column[Any], dialect: sa.Dialect) -> Held | None:
    """None for a type that the sink does not create, which someone chose by hand."""
    match column.type:
        case sa.types.NullType() if dialect.name == "sqlite":
            return "mixed"
        case sa.NUMERIC(precision=None) if dialect.name == "postgresql":
            return "decimal"
        case mysql.DECIMAL(precision=65, scale=30):
            return "decimal"
        case postgresql.TIMESTAMP(precision=None, timezone=zoned):
            return "datetime" if zoned else "local_datetime"
        case sa.VARCHAR(length=36):
            return "uuid"
        case sa.NVARCHAR(length=None) | sa.FLOAT(precision=53) | sa.VARBINARY(length=None) if dialect.name == "mssql":
            return _BY_CLASS[column.type.python_type]
        case mssql.BIT():
            return "bool"
        case mssql.DATETIME2() | mssql.DATETIMEOFFSET():
            return "datetime" if column.type.timezone else "local_datetime"
    return _BY_SQL_NAME.get(type(column.type).__name__)


def in_dialect(kind: Held, dialect: sa.Dialect) -> Held:
    if kind == "decimal" and dialect.name != "postgresql":  # elsewhere a bare NUMERIC drops digits
        return "str"
    if kind == "local_datetime" and family(dialect) in ("sqlite", "mysql"):  # whose one type has no zone
        return "datetime"
    if kind == "json" and (getattr(dialect, "is_mariadb", False) or dialect.name == "mssql"):  # whose JSON is text
        return "str"
    return kind
