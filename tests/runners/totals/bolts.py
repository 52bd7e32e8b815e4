import os
import signal
import time
from pathlib import Path

from boltkit import Bolt

SLOW = Path(os.environ["SLOW_WHILE"])
FROZEN = SLOW.with_name("frozen")


def dawdle(seconds):
    """Keeps a run going for as long as a test has something to do to it."""
    if SLOW.exists():
        time.sleep(seconds * float(os.environ["SLOWNESS"]))


class Split(Bolt):
    outputs = ["word"]

    def process(self, tup):
        for word in tup.message.split():
            self.emit([word])


class Count(Bolt):
    outputs = {"default": ["word", "count"], "owners": ["task", "pid"]}

    def process(self, tup):
        dawdle(0.0006)
        if tup.word == "FREEZE" and not FROZEN.exists():  # once, with work in hand that is not committed
            FROZEN.touch()
            signal.raise_signal(signal.SIGSTOP)  # `kill` may let this thread run on, and commit
        self.state["count"] = self.state.get("count", 0) + 1
        self.emit([tup.word, self.state["count"]])
        self.emit([self.task, os.getpid()], stream="owners")


class Delays(Bolt):
    outputs = ["origin", "flights", "delay"]

    def process(self, tup):
        dawdle(0.002)
        self.state["flights"] = self.state.get("flights", 0) + 1
        self.state["delay"] = self.state.get("delay", 0) + tup.delay
        self.emit([tup.origin, self.state["flights"], self.state["delay"]])
