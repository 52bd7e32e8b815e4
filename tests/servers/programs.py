"""Finds a server's program, starts it, restarts it and stops it.

Each other file in this folder holds one server and its fixture. All of them are loaded for every run of the tests,
so they import their clients inside the functions that use them.
"""

import os
import pwd
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.cli import until

MARKERS = {}  # by the name of a server's fixture
_CONDA_ENVIRONMENTS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "boltkit-ci")
_PORTS = range(21_000, 27_000)  # below those that the system hands out for port 0 and for outgoing connections
_reservations = []


def server_fixture(marker):
    """Makes a session's fixture. Each test that takes it gets the marker, which is "server" or "heavy"."""

    def register(start):
        MARKERS[start.__name__] = marker
        return pytest.fixture(scope="session")(start)

    return register


def installed(name, *folders):
    """The path of a program that is on PATH, in one of the folders, or where `.ci/run` puts it."""
    places = [*os.get_exec_path(), "/usr/sbin", *folders, _CONDA_ENVIRONMENTS / name / "bin"]
    found = shutil.which(name, path=os.pathsep.join(map(str, places)))
    if not found:
        missing(name)
    return os.path.realpath(found)


def missing(name):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not installed")


def unprivileged(folder):
    """Popen's options for a server that will not run as root. It gets the folder, which it must be able to reach."""
    if os.geteuid() != 0:
        return {"cwd": folder}
    nobody = pwd.getpwnam("nobody")
    for path in (folder, *folder.rglob("*")):
        os.chown(path, nobody.pw_uid, nobody.pw_gid)
    return {"cwd": folder, "user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def free_port():
    """A port that nothing else takes while its server is starting or stopped.

    This process holds the UDP port of the same number until it ends, which keeps the other test processes away.
    """
    for port in _PORTS:
        with suppress(OSError), socket.socket() as probe, socket.socket(type=socket.SOCK_DGRAM) as reservation:
            reservation.bind(("127.0.0.1", port))
            probe.bind(("127.0.0.1", port))
            _reservations.append(reservation.dup())
            return port
    return pytest.fail(f"No port in {_PORTS} is free")


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Restartable:
    """A server that starts in `__enter__` and stops in `__exit__`."""

    @contextmanager
    def stopped(self):
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()


class Program(Restartable):
    """It has started once its log holds the bytes `ready`, or once the function `ready` returns true.

    By default it stops as in a crash. `options` are for `subprocess.Popen`.
    """

    def __init__(self, command, log, ready, stop=signal.SIGKILL, **options):
        self._command, self._log, self._stop, self._options = command, log, stop, options
        self._ready = ready if callable(ready) else lambda: ready in log.read_bytes()

    def __enter__(self):
        with self._log.open("wb") as out:
            self._process = subprocess.Popen(
                self._command, stdin=subprocess.DEVNULL, stdout=out, stderr=out, **self._options
            )
        try:
            until(lambda: self._process.poll() is not None or self._ready(), self._said)
            assert self._process.poll() is None, self._said()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exc_info):
        self._process.send_signal(self._stop)
        self._process.wait()

    def _said(self):
        return self._log.read_text("utf-8", "replace")[-8000:]
