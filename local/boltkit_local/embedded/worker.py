"""A process of the embedded runner, which runs its share of the tasks."""

import faulthandler
import json
import logging
import os
import signal
import sys
import threading
import time
from pathlib import Path

from boltkit.engine.config import WorkerConfig, prepare_process
from boltkit.engine.driver import Driver, Reader
from boltkit.engine.limits import Limits
from boltkit.errors import Conflict, Outage, UsageError
from boltkit.plan import Plan
from boltkit.system_ports import real_ports
from boltkit.telemetry.watch import process_watch
from boltkit.times import SECOND
from boltkit_local.embedded.sqlite import Database
from boltkit_local.files.line_ranges import INPUT_CHANGED, InputChanged

# Short invocations keep the tasks of one process taking turns, and Ctrl-C prompt. Commits are free here, and
# small ones keep memory low.
_LIMITS = Limits(invocation_us=SECOND, slice_bytes=2 << 20, gap_read_events=262_144)
_TURN_S = 1
_IDLE_S = 0.005


def work(
    plan: str, folder: str, database: str, durable: bool, worker: int, workers: int, inputs: list[tuple[str, int, int]]
) -> None:
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    planned = Plan.model_validate_json(Path(plan).read_bytes())
    watch = process_watch(planned.name, planned.env)
    config = WorkerConfig(
        Path(folder), limits=_LIMITS, guard_attributes=True, on_error=watch.note_error, observer=watch.observe
    )
    with Database(database, durable) as db:
        db.log.inputs = {(hub, partition): descriptor for hub, partition, descriptor in inputs}
        driver = Driver(planned, real_ports(db.log, db.store), config, worker, workers)
        prepare_process(config.folder)
        while not stopping.is_set():
            if not _take_turns(driver, stopping):
                while not (db.changed() or stopping.is_set()):
                    time.sleep(_IDLE_S)
        driver.close()


def _take_turns(driver: Driver, stopping: threading.Event) -> bool:
    busy = False
    for reader in driver.readers:
        # The more that a turn passes on, the fewer commits it takes those downstream.
        until_s = time.monotonic() + _TURN_S
        while not stopping.is_set() and _fire(driver, reader):
            busy = True
            if time.monotonic() > until_s or reader.trigger.component.every_us:
                break
    faulthandler.cancel_dump_traceback_later()
    return busy


def _fire(driver: Driver, reader: Reader) -> bool:
    # Unlike a Python thread, this can end a call that never lets go of the interpreter.
    allowed_us = driver.longest_call_us[reader.trigger.component.name] + _LIMITS.invocation_us
    faulthandler.dump_traceback_later(allowed_us / SECOND, exit=True)
    try:
        return driver.fire(reader)
    except Conflict:
        pass  # a worker of a run that was just killed had one last commit
    except Outage as outage:
        logging.getLogger("boltkit").warning("%s", outage)
        time.sleep(1)  # `stopping.wait` takes a lock that the signal's handler needs
    return True


def _end_with_parent(tether: int) -> None:
    os.read(tether, 1)
    os._exit(0)


def main() -> None:
    threading.Thread(target=_end_with_parent, args=[os.dup(0)], daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # a bolt that reads stdin must not wait on the tether
    logging.basicConfig(format="%(levelname)s %(name)s: %(message)s")
    logging.getLogger("boltkit").setLevel(logging.INFO)
    try:
        work(**json.loads(sys.argv[1]))
    except InputChanged:
        sys.exit(INPUT_CHANGED)
    except UsageError as error:
        sys.exit(str(error))
