"""A PostgreSQL server on a loopback port."""

import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.servers.programs import Program, free_port, installed, server_fixture, unprivileged


def initdb():
    return Path(installed("initdb", *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)))


class PostgreSQL(Program):
    def __init__(self, folder):
        port, owner = free_port(), unprivileged(folder)
        options = ["--username=tester", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"]
        subprocess.run([initdb(), *options, "data"], check=True, stdout=subprocess.PIPE, **owner)
        command = [initdb().with_name("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
        # SIGQUIT makes no checkpoint, and unlike SIGKILL it ends every backend.
        super().__init__(command, folder / "log", b"ready to accept connections", signal.SIGQUIT, **owner)
        self.url = f"postgresql://tester@127.0.0.1:{port}/postgres"


@contextmanager
def running_postgresql():
    """In a folder of its own, because pytest's is closed to other users."""
    with tempfile.TemporaryDirectory(prefix="boltkit-postgresql-") as folder, PostgreSQL(Path(folder)) as server:
        yield server


@server_fixture("server")
def postgres_server():
    with running_postgresql() as server:
        yield server
