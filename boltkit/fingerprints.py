"""Notices that objects of any kind have changed. Python children load it too, so it needs only the standard library."""

import dataclasses
import io
import re
import warnings
import zlib
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import date, time, timedelta
from enum import Enum
from functools import cached_property, lru_cache
from numbers import Number
from queue import Queue
from types import BuiltinFunctionType, FunctionType, GeneratorType, MethodType, ModuleType
from typing import Any

ATOMS = frozenset({type(None), bool, int, float, str})
CODE = (type, ModuleType, FunctionType, BuiltinFunctionType, MethodType)

_SCALARS = (str, Number, date, time, timedelta, Enum)
_COLLECTIONS = (list, tuple, set, frozenset, deque)
_CLIENT_METHODS = ("close", "aclose", "connect", "disconnect", "dispose", "shutdown", "__exit__", "__aexit__")
_CLOSABLE_DATA = (GeneratorType, io.StringIO, io.BytesIO, memoryview, Queue)  # each has such a method in some Python
_CLIENT_NAME = re.compile(r"(Client|Connection|Credential|Producer|Consumer)$")
_TOOL_NAME = re.compile(r"(Cache|Logger|Limiter|Lock|Random)$")
_TOOL_MODULE = re.compile(
    r"(boltkit|_?asyncio|_?thread|threading|concurrent|logging|loguru|structlog|opentelemetry|prometheus_client"
    r"|numpy\.random|faker|unittest|weakref)(\.|$)"
)
_CACHE_NAME = re.compile(r"cache|memo(?!ry)", re.IGNORECASE)
_DEEPEST = 16
_BYTES_PER_VALUE = 1_024  # hashing so many takes about as long as visiting one value
_ATOMS_PER_VALUE = 16


@lru_cache(maxsize=1_024)
def _is_tool(kind: Any) -> bool:
    return any(_TOOL_NAME.search(each.__name__) or _TOOL_MODULE.match(str(each.__module__)) for each in kind.__mro__)


@lru_cache(maxsize=1_024)
def _is_client(kind: Any) -> bool:
    if issubclass(kind, (*_CLOSABLE_DATA, *CODE)) or _is_tool(kind):
        return False
    return bool(_CLIENT_NAME.search(kind.__name__)) or any(hasattr(kind, name) for name in _CLIENT_METHODS)


def holds_no_data(value: object) -> bool:
    """True of code, of a client or an object that wraps one, and of tools such as loggers, locks and caches."""
    kind: Any = type(value)
    if isinstance(value, (dict, *_COLLECTIONS)) or dataclasses.is_dataclass(kind):
        return False
    if isinstance(value, CODE) or _is_tool(kind) or _is_client(kind):
        return True
    return any(map(_is_client, map(type, getattr(value, "__dict__", {}).values())))


class Look:
    """One look at some objects. `cost` is about how many values it visited."""

    def __init__(self, ignored: Iterable[object] = ()) -> None:
        self.cost = 0
        self._met = {id(each): (each, 0) for each in ignored}  # holding each keeps its id from being used again

    def at(self, name: str, value: object, depth: int = 0) -> Iterator[tuple[str, int]]:
        """A fingerprint for each attribute of an object, so that each may be set up lazily. Other values have one."""
        if id(value) in self._met or depth == _DEEPEST or (inside := _attributes(value)) is None:
            yield name, self._hash(value, depth)
            return
        self._met[id(value)] = value, 0
        for attribute, part in inside.items():
            yield from self.at(f"{name}.{attribute}".rstrip("."), part, depth + 1)

    def _hash(self, value: object, depth: int) -> int:
        self.cost += 1
        if isinstance(value, _SCALARS):
            return hash(value if isinstance(value, str | int) else repr(value))
        if value is None or depth >= _DEEPEST:
            return 0
        if id(value) not in self._met:
            self._met[id(value)] = value, 0
            self._met[id(value)] = value, self._hash_inside(value, depth + 1)
        return self._met[id(value)][1]

    def _hash_inside(self, value: Any, depth: int) -> int:
        if isinstance(value, dict):
            return hash((self._hash_all(tuple(value), depth), self._hash_all(tuple(value.values()), depth)))
        if isinstance(value, _COLLECTIONS):
            return self._hash_all(tuple(value), depth)
        if (inside := _attributes(value)) is not None:
            return sum(hash((name, found)) for name, part in inside.items() if (found := self._hash(part, depth)))
        if holds_no_data(value) or (view := _buffer(value)) is None:
            return 0
        self.cost += view.nbytes // _BYTES_PER_VALUE
        return zlib.crc32(view if view.c_contiguous else view.tobytes())

    def _hash_all(self, parts: tuple[object, ...], depth: int) -> int:
        if ATOMS.issuperset(map(type, parts)):
            self.cost += len(parts) // _ATOMS_PER_VALUE
            return hash((parts, parts.count(-1)))  # -1 has the hash of -2
        return hash(tuple(self._hash(part, depth) for part in parts))


def _buffer(value: Any) -> memoryview | None:
    try:
        view = memoryview(value)
    except (TypeError, ValueError, BufferError):
        return None
    return None if "O" in view.format else view  # an array of objects holds only their addresses


def _attributes(value: Any) -> Mapping[str, object] | None:
    """What an object holds. None for collections, arrays and whatever else has no parts with names."""
    if value is None or isinstance(value, (dict, *_COLLECTIONS, *_SCALARS)):
        return None
    kind = type(value)
    if dataclasses.is_dataclass(kind):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(kind)}
    if kind.__module__ == "sqlite3" and kind.__name__ == "Connection":
        with suppress(Exception):  # a database with no file is data
            return None if value.execute("pragma database_list").fetchone()[2] else {"": value.total_changes}
    if holds_no_data(value) or _buffer(value) is not None:
        return None
    state = _state(value)
    if not isinstance(state, dict):
        return {"": state}
    return {
        str(name): part
        for name, part in state.items()
        if not _CACHE_NAME.search(str(name)) and not isinstance(getattr(kind, str(name), None), cached_property)
    }


def _state(value: Any) -> object:
    """What `copy` would take of it, which reaches into extension types too."""
    kind: Any = type(value)
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        if kind is GeneratorType:
            return value.gi_frame and [value.gi_frame.f_lasti, dict(value.gi_frame.f_locals)]
        if hasattr(kind, "hexdigest"):
            return value.hexdigest()
        if hasattr(kind, "line_num"):  # a reader of CSV
            return value.line_num
        if kind.__reduce__ is object.__reduce__ and kind.__reduce_ex__ is object.__reduce_ex__:
            return value.__getstate__()
        parts = value.__reduce_ex__(4)
        return [*parts[1:3], *(list(items or ()) for items in parts[3:5])]
    return getattr(value, "__dict__", None)


class Changes:
    """One change to a fingerprint is lazy set-up. A second shows data."""

    def __init__(self, first: dict[str, int]) -> None:
        self._latest = first
        self._counts: Counter[str] = Counter()

    def repeated(self, found: dict[str, int]) -> str | None:
        """Take new fingerprints, and name one that has now changed twice."""
        self._counts.update(name for name, each in found.items() if self._latest.get(name, 0) != each)
        self._latest = found
        return next((name for name, count in self._counts.items() if count > 1), None)
