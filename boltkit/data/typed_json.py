"""Values as JSON that keeps their types. A type that JSON lacks is an object with one name, which starts with `$`."""

import base64
import json
import math
import reprlib
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from boltkit.data import values
from boltkit.errors import suggest

_LONGEST_INT_BITS = 4_096  # Python reads no number with very many decimal digits


def tagged(value: Any) -> Any:
    if entry := values.registration_of(type(value)):
        return {"$type": [entry.name, tagged(entry.to_value(value))]}
    match value:
        case values.Converted(name, content):
            return {"$type": [name, tagged(content)]}
        case values.Linked(parts):
            return {"$linked": tagged(parts)}
        case values.Link(number):
            return {"$link": [number]}
        case float() if not math.isfinite(value):
            return {"$float": str(value)}
        case int() if value.bit_length() > _LONGEST_INT_BITS:
            return {"$int": hex(value)}
        case bytes():
            return {"$bytes": base64.b64encode(value).decode()}
        case datetime():
            zone = [value.tzinfo.key] if isinstance(value.tzinfo, ZoneInfo) else []
            return {"$datetime": " ".join([value.isoformat(), *zone, *["fold"] * value.fold])}
        case date():
            return {"$date": value.isoformat()}
        case Decimal():
            return {"$decimal": str(value)}
        case UUID():
            return {"$uuid": str(value)}
        case list():
            return [tagged(item) for item in value]
        case tuple():
            return {"$tuple": [tagged(item) for item in value]}
        case set():
            return {"$set": [tagged(item) for item in sorted(value, key=values.encode)]}
        case dict() if all(type(name) is str for name in value) and not _is_tag(value):
            return {name: tagged(item) for name, item in value.items()}
        case dict():
            return {"$dict": [[tagged(name), tagged(item)] for name, item in value.items()]}
    return value


def typed_text(value: Any, indent: int | None = None) -> str:
    """A value as it is shown to people."""
    return json.dumps(tagged(value), ensure_ascii=False, indent=indent)


def key_text(key: Any) -> str:
    """A key as it is shown to people, who can give it back in the same form."""
    return typed_text(list(key) if type(key) is tuple else key)


def untagged(data: Any) -> Any:
    """Raises `ValueError` for a tag that is unknown, or whose content does not fit it."""
    if type(data) is list:
        return [untagged(item) for item in data]
    if type(data) is not dict:
        return data
    if not _is_tag(data):
        return {name: untagged(item) for name, item in data.items()}
    ((tag, content),) = data.items()
    if tag not in _READERS:
        raise ValueError(f"There is no tag {tag}. {suggest(tag, _READERS)}")
    kind, read = _READERS[tag]
    if type(content) is not kind:
        raise ValueError(f"{tag} takes {'text in quotes' if kind is str else 'a list'}, not {reprlib.repr(content)}")
    content = (untagged(each) for each in data[tag]) if tag == "$linked" and content else untagged(content)
    try:
        return read(content)
    except Exception as error:  # a registered type's own decoder may raise anything
        cause = "" if isinstance(error, ArithmeticError) else f": {error}"
        raise ValueError(f"{reprlib.repr(content)} is no {tag}{cause}") from None


def _is_tag(mapping: dict[str, Any]) -> bool:
    return len(mapping) == 1 and next(iter(mapping)).startswith("$")


def _datetime(text: str) -> datetime:
    stamp, _, zone = text.removesuffix(" fold").partition(" ")
    if zone[:1].isdigit():  # a space between the date and the time
        return _datetime(text.replace(" ", "T", 1))
    moment = datetime.fromisoformat(stamp)
    return moment.replace(fold=int(text.endswith(" fold")), tzinfo=ZoneInfo(zone) if zone else moment.tzinfo)


def _registered(content: list[Any]) -> Any:
    name, value = content
    if name not in values.by_name:
        raise ValueError(f"the topology registers no type '{name}'")
    return values.by_name[name].from_value(value)


_READERS: dict[str, tuple[type, Callable[[Any], Any]]] = {
    "$float": (str, float),
    "$int": (str, lambda text: int(text, 0)),
    "$bytes": (str, lambda text: base64.b64decode(text, validate=True)),
    "$datetime": (str, _datetime),
    "$date": (str, date.fromisoformat),
    "$decimal": (str, Decimal),
    "$uuid": (str, UUID),
    "$tuple": (list, tuple),
    "$set": (list, set),
    "$dict": (list, dict),
    "$type": (list, _registered),
    "$linked": (list, values.joined),
    "$link": (list, lambda content: values.part(*content)),
}
