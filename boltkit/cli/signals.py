"""Turns Ctrl-C and SIGTERM into an event that a command can wait on."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_WAKE_S = 0.1


@contextmanager
def stop_signals() -> Iterator[threading.Event]:
    stopping = threading.Event()

    def stop(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a second Ctrl-C does not wait
        # From another thread, because this may have interrupted code that holds the event's own lock.
        # A daemon, because starting any other thread takes a lock that such code may hold too.
        threading.Thread(target=stopping.set, daemon=True).start()

    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stopping
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def wait_for(stopping: threading.Event) -> None:
    """Only the main thread runs handlers, and it would sleep through a signal that the kernel gave to another."""
    while not stopping.wait(_WAKE_S):
        pass
