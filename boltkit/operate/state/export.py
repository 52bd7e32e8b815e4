"""A bolt's state as JSON Lines that a person can edit: a header, then a line for each key and each `task_state`."""

from collections.abc import Iterator
from typing import Any

from boltkit.data import values
from boltkit.data.keys import key_encoder
from boltkit.data.sharing import linked
from boltkit.data.typed_json import tagged
from boltkit.engine.ports import Ports
from boltkit.engine.state.spaces import HELD
from boltkit.operate.state.read import KeyState, copied_tree, keys_in, task_state_in
from boltkit.plan import Component
from boltkit.times import from_us

HEADER = "boltkit_state"
VERSION = 1


class Export:
    def __init__(self, ports: Ports, bolt: Component) -> None:
        self.keys = self.held = 0  # so far
        self._ports, self._bolt = ports, bolt

    def lines(self, limit: int | None = None) -> Iterator[dict[str, Any]]:
        """All the lines of one task come from the same commit."""
        bolt = self._bolt
        yield {HEADER: VERSION, "bolt": bolt.name, "tasks": bolt.parallelism, "state_shape": bolt.state_shape}
        for task in range(bolt.parallelism):
            tree = copied_tree(self._ports.store, bolt, task)
            self.held += sum(1 for _ in tree.scan(HELD))
            if own := task_state_in(tree):
                yield {"task": task, "task_state": tagged(linked(own))}
            for found in keys_in(tree, bolt, task, self._ports.now_us()):
                if self.keys == limit:
                    return
                self.keys += 1
                yield self._line(found)

    def _line(self, found: KeyState) -> dict[str, Any]:
        line = {"key": tagged(found.key), "state": tagged(linked(found.state))}
        if any(edge.grouping == "partial_key" for edge in self._bolt.inputs):
            line["task"] = found.task
        # Empty ones too, so that importing the line leaves the key exactly so.
        line["parts"] = [_part_name(name) | {"state": tagged(linked(state))} for name, state in found.parts.items()]
        line["timers"] = [
            {"name": name, "time": from_us(time_us).isoformat(), "clock": "wall" if wall else "event"}
            | ({"salt": salt} if salt else {})
            for name, (time_us, wall, salt) in found.timers.items()
        ]
        return line


def _part_name(encoded: bytes) -> dict[str, Any]:
    """Only a name's encoded form is stored. Where that does not decode to the name, it is exported as it is."""
    name = values.decode(encoded)
    return {"name": tagged(name)} if key_encoder()(name) == encoded else {"stored_name": tagged(encoded)}
