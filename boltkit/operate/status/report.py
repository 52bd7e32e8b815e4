"""The status of a topology. Its fields are those of `boltkit status --json`."""

from dataclasses import dataclass
from datetime import datetime

from boltkit.operate.status.conditions import Condition
from boltkit.operate.status.metrics import Figures


@dataclass(frozen=True)
class TaskStatus(Figures):
    name: str
    condition: Condition
    reason: str | None


@dataclass(frozen=True)
class Input:
    source: str
    stream: str
    grouping: str


@dataclass(frozen=True)
class ComponentStatus(Figures):
    name: str
    kind: str
    use: str
    keyed: bool
    inputs: list[Input]
    streams: dict[str, int]  # the tuples emitted on each
    condition: Condition
    tasks: list[TaskStatus]
    fused_into: str | None = None  # the component in whose tasks it runs


@dataclass(frozen=True)
class Finding:
    kind: str
    component: str | None
    text: str
    advice: str = ""
    command: tuple[str, ...] = ()  # arguments of `boltkit`, less the topology and where it runs
    operands: tuple[str, ...] = ()  # those that follow the topology


@dataclass(frozen=True)
class HotKey:
    component: str
    task: str
    key: str  # as `state list` prints it, and cut if long
    share: float  # of the component's recent tuples
    sampled: int
    advice: str

    @property
    def finding(self) -> Finding:
        text = f"Hot key: {self.key} is {self.share:.0%} of the tuples of '{self.component}', all on {self.task}."
        return Finding("hot key", self.component, text, self.advice)


@dataclass(frozen=True)
class Status:
    topology: str
    time: datetime
    running: bool
    healthy: bool
    paused: bool
    epoch: int
    problems: list[Finding]  # each makes it unhealthy
    bottleneck: Finding | None
    hot_keys: list[HotKey]
    components: list[ComponentStatus]
    dead_letters: int  # with those of components that have been removed

    @property
    def warnings(self) -> list[Finding]:
        """What slows it down, but leaves it healthy."""
        return [*filter(None, [self.bottleneck]), *(each.finding for each in self.hot_keys)]
