"""Converts values to a column's type. A value that the database would silently round or cut is refused."""

import math
import re
import reprlib
from collections.abc import Callable
from ctypes import c_float
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

import sqlalchemy as sa
from pydantic import TypeAdapter, ValidationError
from sqlalchemy.dialects import mssql, mysql, postgresql
from sqlalchemy.types import TypeEngine

from boltkit.connectors.database.columns import Cells, family, in_dialect, kind_of, sql_type
from boltkit.connectors.exact_json import as_text, require_json
from boltkit.errors import Reject
from boltkit.jsonlines import plain

# These convert "5" and 5.0 to an integer, and refuse 5.5.
_READERS: dict[type, Callable[[Any], Any]] = {
    cls: TypeAdapter(cls).validate_python for cls in (int, bool, date, datetime, time, bytes, UUID)
}
_ROUNDED = "the column would round it"


def fitted(column: sa.Column[Any], given: Cells, dialect: sa.Dialect) -> list[Any]:
    """Raises ValueError for a value that the column would change."""
    if _fit_as_they_are(column.type, given, dialect):
        return given.values
    cells = []
    for value in given.values:
        try:
            cells.append(_cell(column.type, value, dialect))
        except (ValueError, ArithmeticError, Reject) as error:
            why = "" if isinstance(error, ValidationError | ArithmeticError) else f": {error}"
            name = "untyped" if isinstance(column.type, sa.types.NullType) else column.type.compile(dialect)
            misfit = f"{reprlib.repr(value)} does not fit the {name} column '{column.name}'{why}"
            raise ValueError(f"{misfit}. Convert it with `map`, or alter the column") from None
    return cells


def _fit_as_they_are(column: TypeEngine[Any], given: Cells, dialect: sa.Dialect) -> bool:
    """The usual cases, which need no call for each value."""
    values, classes, _ = given
    if isinstance(column, sa.Double):
        return classes <= {float} and _places(column) is None and math.isfinite(sum(filter(None, values)))
    if isinstance(column, sa.String):
        return classes <= {str} and not column.length and not _code_page(column, dialect)
    return not classes or (classes == {int} and isinstance(column, sa.Integer))


def _cell(column: TypeEngine[Any], value: Any, dialect: sa.Dialect) -> Any:
    if value is None:
        return None
    match column:
        case postgresql.DOMAIN():
            return _cell(column.data_type, value, dialect)
        case sa.ARRAY() if isinstance(value, list | tuple):
            nested = any(isinstance(item, list | tuple) for item in value) and not isinstance(column.item_type, sa.JSON)
            return [_cell(column if nested else column.item_type, item, dialect) for item in value]
        case sa.JSON():
            require_json(value)
            return plain(value)
        case sa.String():
            return _text(column, as_text(value), dialect)
        case sa.Float():
            return _float(column, value, dialect)
        case sa.Numeric():
            return _decimal(column, value, dialect)
        case postgresql.MONEY() if not isinstance(value, str) or value.lstrip("-").replace(".", "").isdecimal():
            return _decimal(sa.Numeric(scale=2), value, dialect)
        case mssql.MONEY() | mssql.SMALLMONEY():
            return _decimal(sa.Numeric(scale=4), value, dialect)
        case sa.DateTime():
            return _datetime(column, _read(datetime, value), dialect)
        case sa.Time():
            return _time_of_day(column, _read(time, value), dialect)
        case sa.BINARY(length=int(length)) if len(_read(bytes, value)) < length:
            raise ValueError("the column would pad it")
        case sa.types.NullType() if dialect.name == "sqlite":
            return _as_its_own_type(value, dialect)
    return _read(column.python_type, value) if column.python_type in _READERS else value


def _read(cls: type, value: Any) -> Any:
    if cls in (date, datetime, time) and not isinstance(value, str | date):
        raise ValueError("it is not a time")  # a number does not say its unit
    if issubclass(cls, date) and isinstance(value, str):
        value = datetime.fromisoformat(value)
    return value if type(value) is cls else _READERS[cls](value)


def _text(column: sa.String, text: str, dialect: sa.Dialect) -> str:
    if isinstance(column, mysql.ENUM) and text not in column.enums:  # it would take "2" for the second member
        raise ValueError("it is not among the column's values")
    if dialect.name != "sqlite":  # which ignores a length
        if column.length and not isinstance(column, sa.Enum) and len(text) > column.length:
            raise ValueError("it is too long")
        if isinstance(column, sa.CHAR | sa.NCHAR) and text.endswith(" "):
            raise ValueError("the column would drop the spaces at its end")
    if (code_page := _code_page(column, dialect)) and text.encode(code_page, "replace").decode(code_page) != text:
        raise ValueError("the column may not hold all of its characters, as an nvarchar does")
    return text


def _code_page(column: sa.String, dialect: sa.Dialect) -> str | None:
    """SQL Server's `varchar` stores ? for a character that its collation lacks."""
    collation = column.collation or ""
    if dialect.name != "mssql" or isinstance(column, sa.Unicode | sa.UnicodeText) or collation.endswith("_UTF8"):
        return None
    return "cp1252" if re.match(r"(SQL_)?Latin1_General_(?!CP(?!1_))", collation) else "ascii"


def _number(value: Any, dialect: sa.Dialect) -> Decimal:
    """A float stands for its shortest spelling, so 0.1 is one tenth."""
    if not isinstance(value, int | float | Decimal | str):
        raise ValueError("it is not a number")
    number = Decimal(repr(value) if type(value) is float else value)
    if not (number.is_finite() or dialect.name == "postgresql" or (dialect.name == "sqlite" and number.is_infinite())):
        raise ValueError("this database has no such number")
    return number


def _float(column: sa.Float[Any], value: Any, dialect: sa.Dialect) -> float:
    number = _number(value, dialect)
    _require_places(column, number)
    single = not isinstance(column, sa.Double) and dialect.name != "sqlite" and (column.precision or 0) <= 24
    stored = c_float(float(number)).value if single else float(number)
    reads_alike = Decimal(_shortest_single(stored) if single else repr(stored)) == number and not isinstance(value, int)
    if number.is_finite() and not reads_alike and stored != (value if type(value) is float else number):
        raise ValueError(_ROUNDED)
    return stored


def _shortest_single(stored: float) -> str:
    """The fewest digits that give this 4-byte float, which is how a database shows it."""
    texts = (f"{stored:.{digits}g}" for digits in range(1, 10))
    return next((text for text in texts if c_float(float(text)).value == stored), "nan")


def _decimal(column: sa.Numeric[Any], value: Any, dialect: sa.Dialect) -> Decimal | float:
    if dialect.name == "sqlite":  # where it is a double
        return _float(sa.Double(), value, dialect)
    number = _number(value, dialect)
    _require_places(column, number)
    return number


def _places(column: sa.Numeric[Any] | sa.Float[Any]) -> int | None:
    return 0 if column.scale is None and isinstance(column, sa.Numeric) and column.precision else column.scale


def _require_places(column: sa.Numeric[Any] | sa.Float[Any], number: Decimal) -> None:
    _, digits, exponent = number.as_tuple()
    places = _places(column)
    if places is not None and isinstance(exponent, int) and exponent < -places and any(digits[exponent + places :]):
        raise ValueError(_ROUNDED)


def _datetime(column: sa.DateTime, moment: datetime, dialect: sa.Dialect) -> datetime:
    if moment.tzinfo is None and (column.timezone or isinstance(column, mysql.TIMESTAMP)):
        raise ValueError("it has no offset, so the server would supply its own zone")
    if moment.tzinfo and not column.timezone:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    _require_precision(column, moment, dialect)
    return moment


def _time_of_day(column: sa.Time, moment: time, dialect: sa.Dialect) -> time:
    if bool(moment.tzinfo) != column.timezone:
        raise ValueError("only one of the two has an offset")
    _require_precision(column, moment, dialect)
    return moment


def _require_precision(column: TypeEngine[Any], moment: datetime | time, dialect: sa.Dialect) -> None:
    digits = (getattr(column, "fsp", 0) or 0) if family(dialect) == "mysql" else getattr(column, "precision", None)
    if dialect.name == "mssql" and isinstance(column, sa.DATETIME | mssql.SMALLDATETIME):
        # The one counts 300 steps a second, which it shows as .000, .003 and .007. The other counts minutes.
        is_small = isinstance(column, mssql.SMALLDATETIME)
        if (moment.second or moment.microsecond) if is_small else moment.microsecond % 10_000 not in (0, 3_000, 7_000):
            raise ValueError("the column would round its seconds")
    if digits is not None and digits < 6 and moment.microsecond % 10 ** (6 - digits):
        raise ValueError("the column would round its fraction of a second")


def _as_its_own_type(value: Any, dialect: sa.Dialect) -> Any:
    """The value as it would be stored in a column of its own type."""
    kind = kind_of(value)
    own = sql_type("int" if kind == "long" else in_dialect(kind, dialect)).dialect_impl(dialect)
    cell = _cell(sa.DateTime() if type(value) is datetime else own, value, dialect)
    for_driver = own.bind_processor(dialect)
    return for_driver(cell) if for_driver else cell
