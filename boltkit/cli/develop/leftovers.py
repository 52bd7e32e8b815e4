"""The end of a `run --ui` that had no `--state`. Its folder is temporary, but dead letters must not go with it."""

import shlex
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import mkdtemp

from boltkit.cli.common import plural, say
from boltkit.compiler.packaging.user_files import STATE_MARKER
from boltkit.errors import Outage, UsageError
from boltkit.operate.dead_letters import count_letters
from boltkit.operate.lifecycle.redeploy import has_tuples_in_flight
from boltkit_local.runner.folder_target import FolderTarget
from boltkit_local.runner.request import Request


def keep_if_unfinished(request: Request, folder: Path) -> bool:
    """Move the folder to where it outlasts the command, if it holds work that is still to do. Says whether it did."""
    if reason := _unfinished(request, folder):
        _keep(folder, reason)
    return bool(reason)


@contextmanager
def kept_if_cut_short(folder: Path) -> Iterator[None]:
    """A second Ctrl-C does not wait for a look at what the folder holds."""
    try:
        yield
    except KeyboardInterrupt:
        if (folder / STATE_MARKER).exists():
            _keep(folder, "The run was cut short")
        raise


def _keep(folder: Path, reason: str) -> None:
    folder.chmod(0o700)  # it leaves a folder that only its owner could enter
    kept = folder.replace(mkdtemp(prefix="boltkit-state-"))
    say(f"{reason}, so the state is kept in {kept}. Delete that folder when you have no more use for it.", "yellow")
    say(f"To go on, run this command again with --state {shlex.quote(str(kept))}, and replay from its page.")


def _unfinished(request: Request, folder: Path) -> str | None:
    try:
        with closing(FolderTarget(folder, request.topology, say)) as target:
            target.write_outputs(request.outputs)
            if letters := sum(count for count, _ in count_letters(target.ports.store).values()):
                return f"The run has left {plural(letters, 'dead letter')}"
            return "Some tuples are still in flight" if has_tuples_in_flight(target.plan, target.ports) else None
    except (UsageError, Outage, OSError) as error:
        say(str(error), "red")
        return "Some results may not have been written"
