"""Runs the real `boltkit` command in a folder of a test's own."""

import json
import os
import signal
import subprocess
import sysconfig
import textwrap
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import psutil

BOLTKIT = Path(sysconfig.get_path("scripts"), "boltkit")
PATIENCE_S = 180


def until(condition, describe=lambda: ""):
    """The first true value of `condition()`."""
    deadline_s = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline_s, f"gave up waiting\n{describe()}"
        time.sleep(0.01)
    return value


def while_running(processes, condition, describe):
    """As `until`, but it fails at once if all the processes end first."""

    def checked():
        statuses = [process.poll() for process in processes]
        value = condition()
        assert value or None in statuses, f"it ended with {statuses}\n{describe()}"
        return value

    return until(checked, describe)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Command:
    """Its output goes to files, so that it never waits for a reader."""

    def __init__(self, arguments, logs, **options):
        self._out, self._err = logs.with_suffix(".out"), logs.with_suffix(".err")
        with self._out.open("wb") as out, self._err.open("wb") as err:
            streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err}
            self.process = subprocess.Popen(arguments, **streams | options)

    @property
    def stdout(self):
        return self._out.read_text("utf-8")

    @property
    def stderr(self):
        return self._err.read_text("utf-8")

    @property
    def rows(self):
        return [json.loads(line) for line in self.stdout.split("\n")[:-1]]

    @property
    def table(self):
        """The closing table, as [tasks, in, out, dead] by component."""
        lines = [line.replace(",", "").split() for line in self.stderr.rpartition("─\n")[2].splitlines()]
        return {
            cells[0]: [*map(int, cells[-4:])] for cells in lines if len(cells) > 4 and "".join(cells[-4:]).isdigit()
        }

    def wait(self, status=0):
        assert self.process.wait(PATIENCE_S) == status, self.stderr
        return self

    def until(self, condition):
        return while_running([self.process], condition, lambda: self.stderr)

    def children(self, naming=""):
        """Its living descendants whose command line holds some text."""
        found = []
        for child in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if naming in " ".join(child.cmdline()) and is_alive(child):
                    found.append(child)
        return found

    def end(self, number, status):
        """Signal the command alone, and see that all it started ends with it."""
        children = self.children()
        self.process.send_signal(number)
        self.wait(status)
        until(lambda: not any(map(is_alive, children)), lambda: [each for each in children if is_alive(each)])
        return self

    def kill(self):
        return self.end(signal.SIGKILL, -signal.SIGKILL)

    def interrupt(self, status=130):
        return self.end(signal.SIGINT, status)


class Project:
    """A folder to run commands in. `temp` is their temporary folder."""

    def __init__(self, root):
        self.folder, self.temp, self._logs = root / "project", root / "temp", root / "logs"
        for folder in (self.folder, self.temp, self._logs):
            folder.mkdir()
        self.program = BOLTKIT
        self.env = os.environ | {"TMPDIR": str(self.temp)}
        # Without cached bytecode every process takes several times longer to start.
        for name in ("PYTHONDONTWRITEBYTECODE", "FORCE_COLOR"):
            self.env.pop(name, None)
        self._commands, self._numbers = [], count()

    def __truediv__(self, name):
        return self.folder / name

    def write(self, name, text):
        (self / name).parent.mkdir(parents=True, exist_ok=True)
        (self / name).write_text(textwrap.dedent(text), "utf-8")

    def append(self, name, text):
        with (self / name).open("a", encoding="utf-8") as file:
            file.write(text)

    def edit(self, name, old, new):
        text = (self / name).read_text("utf-8")
        assert old in text
        (self / name).write_text(text.replace(old, new), "utf-8")

    def size(self, name):
        return (self / name).stat().st_size if (self / name).exists() else 0

    def rows(self, name):
        """The whole lines of a JSON Lines file that may still be growing."""
        return [json.loads(line) for line in (self / name).read_bytes().split(b"\n")[:-1]] if self.size(name) else []

    def contents(self, name="."):
        files = (path for path in (self / name).rglob("*") if path.is_file())
        return {path.relative_to(self / name).as_posix(): path.read_bytes() for path in files}

    def start(self, arguments, *more, **options):
        """`arguments` is split at spaces, and `more` is not."""
        logs = self._logs / str(next(self._numbers))
        command = Command([self.program, *arguments.split(), *more], logs, cwd=self.folder, env=self.env, **options)
        self._commands.append(command)
        return command

    def run(self, arguments, *more, status=0, **options):
        return self.start(arguments, *more, **options).wait(status)

    def refusal(self, arguments, *more):
        """The message of a command that must exit with 2."""
        message = self.run(arguments, *more, status=2).stderr
        assert "Traceback" not in message
        return message

    def close(self):
        for command in self._commands:
            if command.process.poll() is None:
                command.kill()
