"""`boltkit run`: runs a topology on this machine."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from boltkit.cli.common import EXIT_FAILED, EXIT_INTERRUPTED, EXIT_PIPE_CLOSED, Env, TopologyPath, say
from boltkit.cli.develop.progress import Progress
from boltkit.cli.options import DropState, DropTaskState, Inputs, Live, Outputs, Renames, changes_from, pairs
from boltkit.cli.signals import stop_signals, wait_for
from boltkit.cli.storm.flux import load_any
from boltkit.errors import UsageError
from boltkit_local.embedded.backend import spare_workers
from boltkit_local.processes.children import Console
from boltkit_local.processes.reaper import Reaper
from boltkit_local.processes.spares import Spares
from boltkit_local.runner.request import Prepared, Request
from boltkit_local.runner.run import Run
from boltkit_local.runner.supervisor import Ending

if TYPE_CHECKING:
    from boltkit.ui.server import Page

EventTimes = Annotated[
    list[str] | None,
    typer.Option("--event-time", metavar="SPOUT=FIELD", help="The time field in the --input of your own spout."),
]


def run(
    topology: TopologyPath,
    inputs: Inputs = None,
    outputs: Outputs = None,
    live: Live = None,
    state: Annotated[Path | None, typer.Option(metavar="DIR", help="Keep state here, and resume from it.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what state each component would keep.")] = False,
    rename: Renames = None,
    drop_state: DropState = None,
    drop_task_state: DropTaskState = None,
    sort: Annotated[bool, typer.Option("--sort", help="Order each input file by event time first.")] = False,
    hold: Annotated[bool, typer.Option("--hold", help="Leave windows and timers open for more input.")] = False,
    event_times: EventTimes = None,
    emulators: Annotated[bool, typer.Option("--emulators", help="Run the built apps on Azure's emulators.")] = False,
    workers: Annotated[int, typer.Option(metavar="N", min=1, help="Processes; with --emulators, for each app.")] = 1,
    faults: Annotated[
        float,
        typer.Option(metavar="SHARE", min=0, max=0.5, help="With --emulators: make this share of sends fail."),
    ] = 0,
    ui: Annotated[bool, typer.Option("--ui", help="Serve a live page, which stays up until Ctrl-C.")] = False,
    port: Annotated[int | None, typer.Option(metavar="N", min=1, max=65_535, help="With --ui: its port.")] = None,
    env: Env = None,
) -> None:
    """Run a topology on this machine, until its input ends or you press Ctrl-C.

    Exits with 0 when clean, 1 after dead letters or a halt, and 2 for a bad topology or usage.
    """
    if faults and not emulators:
        raise UsageError("--faults acts on the Event Hubs emulator. Add --emulators")
    if port and not ui:
        raise UsageError("--port is that of the page. Add --ui")
    with closing(Spares() if emulators or dry_run else spare_workers(workers)) as spares:
        request = Request(
            load_any(topology, env),
            pairs("--input", "SPOUT", inputs),
            pairs("--output", "COMPONENT", outputs),
            state,
            "emulated" if emulators else "embedded",
            workers,
            faults,
            pairs("--event-time", "SPOUT", event_times, "FIELD"),
            sort,
            hold,
            live or [],
            watched=ui,
            changes=changes_from(rename, drop_state, drop_task_state),
        )
        if dry_run:
            from boltkit_local.runner.change import preview

            preview(request, Prepared(request), say)
            return
        with quiet_if_pipe_closes():
            status = _run_with_page(request, env, port or 0, spares) if ui else execute(request, state, spares).status
    raise typer.Exit(status)


@contextmanager
def quiet_if_pipe_closes() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python would complain of its last flush
        raise typer.Exit(EXIT_PIPE_CLOSED) from None


class Result(NamedTuple):
    ending: Ending
    status: int  # to exit with
    dead_letters: int


def _run_with_page(request: Request, env: str | None, port: int, spares: Spares) -> int:
    from boltkit.cli.develop.leftovers import keep_if_unfinished, kept_if_cut_short
    from boltkit.cli.monitor.page import served
    from boltkit.cli.monitor.status import Place

    with closing(Reaper()) as reaper, kept_if_cut_short(temporary := reaper.scratch / "state"):
        folder = request.state or temporary  # it must outlast the run, which the page does
        with served(request.topology, Place(request.topology.path, folder, env), port, request.outputs) as page:
            ending, status, dead_letters = execute(request, folder, spares, page)
        is_mended = dead_letters and not request.state and not keep_if_unfinished(request, folder)
    return 0 if is_mended and ending is Ending.FINISHED else status


def execute(request: Request, folder: Path | None, spares: Spares, page: "Page | None" = None) -> Result:
    uses_stdout = any(file in ("-", "/dev/stdout") for _, file in request.outputs)
    # Results that reach the screen, even through a pipe, would tear the display.
    live = os.isatty(2) and os.environ.get("TERM") != "dumb" and (not uses_stdout or stat.S_ISREG(os.fstat(1).st_mode))
    console = Console(say, takes_stdout=uses_stdout or (live and sys.stdout.isatty()))
    started = Run(replace(request, state=folder), console, spares)
    with stop_signals() as stopping:
        with closing(started):
            if page:
                page.start()
                say(f"Watch it at {page.url}")
            with Progress(lambda: started.plan, started.backend.ports.store, request, live=live) as progress:
                ending = started.execute(stopping, progress.update)
            if page and ending is Ending.INTERRUPTED:
                page.close()  # or it would start emulators of its own once ours had stopped
            progress.conclude(ending, started.samples)
        if page and not stopping.is_set():
            say(f"The page stays up until you press Ctrl-C: {page.url}")
            wait_for(stopping)
    if ending is Ending.INTERRUPTED and request.inputs:
        return Result(ending, EXIT_INTERRUPTED, progress.dead_letters)
    return Result(ending, EXIT_FAILED if progress.failed else 0, progress.dead_letters)
