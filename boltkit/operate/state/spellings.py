"""The keys that a person may mean by some text, which may be a key as any command prints it."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from itertools import islice, product
from typing import Any
from uuid import UUID

from boltkit.data.keys import key_encoder, key_from_json
from boltkit.data.typed_json import untagged
from boltkit.errors import UsageError

_MOST_KEYS = 32


def _decimal(text: str) -> Decimal:
    if not (number := Decimal(text)).is_finite() or "e" in text.lower():
        raise ValueError(text)
    return number


_WRITTEN_AS_TEXT: tuple[Callable[[str], Any], ...] = (date.fromisoformat, datetime.fromisoformat, UUID, _decimal)


def keys_spelt(text: str, fields: int) -> list[Any]:
    """For a key of so many fields, the likeliest first. 42 is a number or text, and 2026-03-01 is text or a date."""
    if not fields:
        return [()]
    if fields > 1:
        key = typed_key(text)
        is_whole = isinstance(key, list | tuple) and len(key) == fields
        keys = list(map(list, islice(product(*map(_readings, key)), _MOST_KEYS))) if is_whole else [key]
    else:
        keys = list(_readings(text))
        with suppress(UsageError):
            keys[:0] = _readings(typed_key(text))
    encode, distinct = key_encoder(), dict[bytes, Any]()
    for key in keys:
        distinct.setdefault(encode(key), key)
    return list(distinct.values())


def typed_key(text: str) -> Any:
    """The key that JSON with tags stands for."""
    try:
        return untagged(key_from_json(text))
    except ValueError as error:
        raise UsageError(str(error)) from None


def _readings(value: Any) -> Iterator[Any]:
    yield value
    for read in _WRITTEN_AS_TEXT if isinstance(value, str) else ():
        with suppress(ValueError, ArithmeticError):
            yield read(value)
