"""Setting a bolt's state from JSON Lines, through the tasks that own it."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from boltkit.data import values
from boltkit.data.keys import key_encoder, task_of_key
from boltkit.data.row import pack_time
from boltkit.data.sharing import linked
from boltkit.data.typed_json import untagged
from boltkit.engine.config import WorkerConfig
from boltkit.engine.control.queries import check_key
from boltkit.engine.lsm.tree import DELETED, Entries, Tree, entries_size
from boltkit.engine.state.spaces import KEYED, PART, TASK, TIMERS
from boltkit.engine.wire.dead_letters import Subject
from boltkit.engine.wire.groupings import keyed_task
from boltkit.errors import UnsupportedValue, UsageError
from boltkit.operate.commands import submit
from boltkit.operate.state.export import HEADER, VERSION
from boltkit.operate.state.read import copied_tree, key_of_entry
from boltkit.operate.state.task_state import moved_task_states
from boltkit.operate.target import Target
from boltkit.plan import MOST_TASKS, Component
from boltkit.times import to_us

_COMMAND_BYTES = 64 << 10
_COMMANDS_AT_ONCE = 64


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _Header(BaseModel):
    tasks: int = Field(ge=1, le=MOST_TASKS)
    state_shape: str


class _Part(_Strict):
    name: Any = None
    stored_name: bytes | None = None
    state: dict[Any, Any]


class _Timer(_Strict):
    name: str
    time: AwareDatetime
    clock: Literal["event", "wall"] = "event"
    salt: str = ""


class _KeyLine(_Strict):
    key: Any
    task: int | None = Field(None, ge=0)
    state: dict[Any, Any] | None = None
    parts: list[_Part] | None = None
    timers: list[_Timer] | None = None


class _TaskLine(_Strict):
    task: int = Field(0, ge=0)
    task_state: dict[Any, Any]


class Import:
    """Making one checks the whole file, and changes nothing. What a line leaves out stays as it is."""

    def __init__(
        self, target: Target, bolt: Component, config: WorkerConfig, name: str, lines: Iterable[bytes]
    ) -> None:
        if bolt.sink:
            raise UsageError(
                f"'{bolt.name}' is a sink, whose state is rows that it has yet to write. It takes no import"
            )
        self._target, self._bolt, self._name = target, bolt, name
        self._stamp, self._encode_key = pack_time(target.ports.now_us()), key_encoder()
        self._tasks_then, self._own_states = bolt.parallelism, dict[int, bytes]()
        self._keys: list[dict[bytes, Entries]] = [{} for _ in range(bolt.parallelism)]
        self._replacing_parts: list[set[bytes]] = [set() for _ in range(bolt.parallelism)]
        for number, line in enumerate(lines, 1):
            try:
                self._read(line)
            except (ValueError, UsageError, UnsupportedValue, RecursionError) as error:
                raise UsageError(f"{name}:{number}: {_cause(error)}. Nothing was imported") from None
        self.keys, self.task_states = sum(map(len, self._keys)), len(self._own_states)
        self._own_states = self._moved_task_states(config)

    def run(self) -> None:
        """Send the state to its tasks. Each key is set in one commit, and repeating the import is safe."""
        identity, pending = self._target.ports.token(), list[tuple[int, Subject]]()
        for task in range(self._bolt.parallelism):
            for number, entries in enumerate(self._commands(task)):
                pending.append((task, Subject("state", f"{identity}-{number}", self._name, values.encode(entries))))
                if len(pending) == _COMMANDS_AT_ONCE:
                    submit(self._target, self._bolt, pending)
                    pending = []
        if pending:
            submit(self._target, self._bolt, pending)

    def _commands(self, task: int) -> Iterator[Entries]:
        if self._replacing_parts[task]:
            for name, _ in copied_tree(self._target.ports.store, self._bolt, task).scan(PART):
                if (key := key_of_entry(name)) in self._replacing_parts[task]:
                    self._keys[task][key].setdefault(name, DELETED)
        command, size = {TASK: self._own_states[task]} if task in self._own_states else {}, 0
        for entries in self._keys[task].values():
            command |= entries
            if (size := size + entries_size(entries)) >= _COMMAND_BYTES:
                yield command
                command, size = {}, 0
        if command:
            yield command

    def _read(self, line: bytes) -> None:
        if not (text := line.decode().removeprefix("\ufeff").strip()):
            return
        if type(data := json.loads(text)) is not dict:
            raise ValueError('Write each line as an object, such as {"key": "a", "state": {"count": 5}}')
        data = {name: untagged(value) for name, value in data.items()}
        values.check(data)
        if HEADER in data:
            self._read_header(data)
        elif "task_state" in data:
            own = _TaskLine.model_validate(data)
            if own.task >= self._tasks_then or own.task in self._own_states:
                raise ValueError(f"Task {own.task} is given twice, or is not one of the {self._tasks_then}")
            self._own_states[own.task] = self._entry(None, own.task_state)
        else:
            self._read_key(_KeyLine.model_validate(data))

    def _read_header(self, data: dict[str, Any]) -> None:
        if data[HEADER] != VERSION:
            raise ValueError(f"It is in format {data[HEADER]}, but this boltkit reads {VERSION}. Upgrade boltkit")
        header, bolt = _Header.model_validate(data), self._bolt
        if header.state_shape != bolt.state_shape:
            was, now = (shape or "a class of your own" for shape in (header.state_shape, bolt.state_shape))
            raise ValueError(f"This state was kept for {was}, and '{bolt.name}' would read it for {now}")
        self._tasks_then = header.tasks

    def _read_key(self, line: _KeyLine) -> None:
        bolt, key = self._bolt, line.key
        check_key(bolt, key)
        name = self._encode_key(key)
        was = task_of_key(key, self._tasks_then) if line.task is None else line.task
        task = keyed_task(bolt.inputs, name, bolt.parallelism, was, self._tasks_then)
        if name in self._keys[task]:
            raise ValueError(f"The key {key!r} is on an earlier line too, and one task cannot hold both")
        entries = self._keys[task][name] = {}
        if line.state is not None:
            entries[KEYED + name] = self._entry(key, line.state)
        if line.parts is not None:
            self._replacing_parts[task].add(name)
            for part in line.parts:
                entries[PART + name + (part.stored_name or self._encode_key(part.name))] = self._entry(key, part.state)
        if line.timers and bolt.timing.step_us is None:
            raise ValueError(f"'{bolt.name}' has no on_timer method, so it cannot have timers")
        if line.timers is not None:
            timers = {each.name: [to_us(each.time), each.clock == "wall", each.salt] for each in line.timers}
            entries[TIMERS + name] = self._entry(key, timers)
        if not entries and line.parts is None:
            raise ValueError('It sets nothing. Add "state", which deletes the state if it is {}')

    def _entry(self, key: Any, content: dict[Any, Any]) -> bytes:
        return self._stamp + values.encode([key, linked(content)]) if content else DELETED

    def _moved_task_states(self, config: WorkerConfig) -> dict[int, bytes]:
        """If the file is from another number of tasks, each `task_state` goes where a rebalance would put it."""
        if self._tasks_then == self._bolt.parallelism or not self._own_states:
            return self._own_states
        store = self._target.ports.store
        trees = [Tree(store, [], {TASK: self._own_states.get(task, DELETED)}) for task in range(self._tasks_then)]
        try:
            moved = moved_task_states(self._bolt, trees, config)
        except UsageError as error:
            cause = str(error).partition(", or add --drop-task-state")[0]
            raise UsageError(
                f"{self._name} is from {self._tasks_then} tasks. {cause}, or delete the lines with a task_state"
            ) from None
        return {task: self._entry(None, state) for task, state in enumerate(moved)}


def _cause(error: Exception) -> str:
    match error:
        case UnicodeDecodeError():
            return "It is not UTF-8. Save the file as UTF-8"
        case json.JSONDecodeError():
            return f"Not valid JSON, at column {error.colno}: {error.msg}"
        case ValidationError():
            return "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        case RecursionError():
            return "It is nested too deeply"
    return str(error).rstrip(".")
