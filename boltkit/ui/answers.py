"""What the page can ask. Users' values go to it as text with tags, since JSON would round or lose some of them."""

import math
import re
import threading
from collections import Counter
from collections.abc import Mapping
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import islice
from typing import Any

from boltkit.compiler.stand_ins import find_component
from boltkit.data.typed_json import key_text, typed_text
from boltkit.engine.control.queries import key_fields
from boltkit.engine.wire.dead_letters import DeadLetter
from boltkit.errors import UsageError
from boltkit.operate.dead_letters import as_record
from boltkit.operate.dead_letters.causes import Cause, Causes, letters_at
from boltkit.operate.state import lookup
from boltkit.operate.state.read import KeyState
from boltkit.operate.state.spellings import keys_spelt
from boltkit.operate.status.tail import Sampled, Stream
from boltkit.times import MILLISECOND, from_us, to_us
from boltkit.ui.access import Access
from boltkit.ui.history import History

_MOST_TUPLES = 100
_LETTERS_ON_A_PAGE = 20
_MOST_REPLAYED = 5_000  # of one cause, since their ids must fit a command line

Asked = Mapping[str, str]


class Answers:
    def __init__(self, access: Access, history: History) -> None:
        self._access, self._history, self._replaying = access, history, threading.Lock()
        self._causes = Causes()

    def status(self, asked: Asked) -> Any:
        return self._history.since(_number(asked, "after"))

    def sample(self, asked: Asked) -> Any:
        with self._access.opened() as target:
            component, stream = find_component(target.plan, asked.get("component", "")), asked.get("stream", "")
            if stream not in component.outputs:
                raise UsageError(f"'{component.name}' has no stream '{stream}'")
            latest = Stream(target.ports.store, component.name, stream, component.host).latest(_MOST_TUPLES)
            found = list(islice(latest, _MOST_TUPLES))
        whole = [(each, each.record) for each in found if isinstance(each.record, dict)]
        fields = list(dict.fromkeys(field for _, record in whole for field in record))
        return {
            "fields": fields,
            "rows": [_row(each, record, fields) for each, record in whole],
            "lost": Counter(each.record for each in found if isinstance(each.record, str)),
        }

    def state(self, asked: Asked) -> Any:
        with self._access.opened() as target:
            bolt = find_component(target.plan, asked.get("component", ""), "bolt")
            keys = keys_spelt(asked.get("key", ""), len(key_fields(bolt) or ()))
            found = [each for key in keys for each in lookup(target.plan, target.ports, bolt, key)]
        return {"key": key_text(keys[0]), "entries": [_entry(bolt.name, each) for each in found]}

    def letters(self, asked: Asked) -> Any:
        """Every cause, and one page of the letters of one of them, oldest first."""
        with self._access.opened() as target:
            store = target.ports.store
            causes = self._causes.read(store, target.plan)
            causes = [each for each in causes if asked.get("component") in (None, each.component)]
            chosen = next((each for each in causes if each.id == asked.get("cause")), causes[0] if causes else None)
            entries = chosen.entries if chosen else []
            last_page = max(0, len(entries) - 1) // _LETTERS_ON_A_PAGE
            page = min(_number(asked, "page"), last_page)
            first = page * _LETTERS_ON_A_PAGE
            letters = list(map(_letter, letters_at(store, entries[first : first + _LETTERS_ON_A_PAGE])))
        return {
            "total": sum(len(each.entries) for each in causes),
            "causes": list(map(_cause, causes)),
            "cause": chosen and chosen.id,
            "page": page,
            "last_page": last_page,
            "first": first,
            "letters": letters,
        }

    def replay(self, asked: Asked) -> Any:
        if asked.keys() - {"id", "cause", "component"} or len(asked) > 1 or not all(asked.values()):
            raise UsageError("Give an id, a cause or a component, or nothing for every dead letter")
        if not self._replaying.acquire(blocking=False):
            raise UsageError("A replay is under way. Wait for it to end")
        try:
            ids = self._ids_of(asked["cause"]) if "cause" in asked else [asked["id"]] if "id" in asked else []
            return self._access.replay(ids, asked.get("component"))._asdict()
        finally:
            self._replaying.release()

    def _ids_of(self, cause: str) -> list[str]:
        with self._access.opened() as target:
            for each in self._causes.read(target.ports.store, target.plan):
                if each.id == cause:
                    return [entry.id for entry in each.entries[:_MOST_REPLAYED]]
        raise UsageError("No dead letter has that cause any more")


def _number(asked: Asked, name: str) -> int:
    return int(text) if re.fullmatch("[0-9]{1,18}", text := asked.get(name, "")) else 0


def _row(sampled: Sampled, record: dict[str, Any], fields: list[str]) -> dict[str, Any]:
    """`numbers` and `times` are what can be plotted."""
    return {
        "task": sampled.task,
        "number": sampled.number,
        "cells": [typed_text(record[field]) if field in record else "" for field in fields],
        "numbers": {field: number for field, value in record.items() if (number := _plottable(value)) is not None},
        "times": {field: _milliseconds(value) for field, value in record.items() if isinstance(value, date)},
    }


def _plottable(value: Any) -> float | None:
    if type(value) not in (int, float, Decimal):
        return None
    try:
        return number if math.isfinite(number := float(value)) else None
    except (OverflowError, ValueError):
        return None


def _milliseconds(day: date) -> int:
    time = day if isinstance(day, datetime) else datetime(day.year, day.month, day.day, tzinfo=UTC)
    return to_us(time if time.tzinfo else time.replace(tzinfo=UTC)) // MILLISECOND


def _entry(bolt: str, found: KeyState) -> dict[str, str]:
    kept = {name: part for name, part in found.as_record().items() if part and name not in ("key", "task")}
    return {"key": key_text(found.key), "task": f"{bolt}/{found.task}", "state": typed_text(kept, indent=2)}


def _cause(cause: Cause) -> dict[str, Any]:
    return {
        "id": cause.id,
        "component": cause.component,
        "error": cause.entries[0].error,
        "is_uniform": all(each.error == cause.entries[0].error for each in cause.entries),
        "count": len(cause.entries),
        "replayable": min(len(cause.entries), _MOST_REPLAYED),
        "last_at": from_us(cause.entries[-1].failed_us),
    }


def _letter(letter: DeadLetter) -> dict[str, Any]:
    record = as_record(letter)
    return record | {"content": typed_text(record["content"], indent=2)}
