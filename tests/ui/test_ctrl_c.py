import os
import re
import signal
import sys
from contextlib import suppress

import psutil
import pytest

from tests.cli import BOLTKIT, until
from tests.ui.pages import wait_for_end, write_words

CLOSES_SLOWLY = """
    def close(self):
        import pathlib, time
        pathlib.Path(__file__).with_name("closing").touch()
        time.sleep(0.5)
"""
INTERRUPTED_TWICE = """
import signal
from boltkit.cli.develop.progress import Progress
from boltkit.cli.main import main

Progress.conclude = lambda *_: [signal.raise_signal(signal.SIGINT) for _ in range(2)]
main()
"""


def end_through_another_thread(command, number):
    """The kernel may hand a signal to any thread, and prefers the one that is named."""
    process = psutil.Process(command.process.pid)
    until(lambda: process.status() == psutil.STATUS_SLEEPING)
    for thread in process.threads():
        with suppress(ProcessLookupError):  # it has just ended
            if thread.id != process.pid:
                os.kill(thread.id, number)
                break
    command.wait(0)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets `kill` name a thread")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_page_ends_whichever_thread_takes_the_signal(project, number):
    write_words(project)
    project.write("in.txt", "a\n")
    run = project.start("run . --input lines=in.txt --state state --ui")
    wait_for_end(run)
    end_through_another_thread(run, number)

    ui = project.start("ui . --state state --json")
    ui.until(lambda: ui.rows)
    end_through_another_thread(ui, number)


def test_a_signal_while_a_finished_run_closes_its_bolts_ends_the_page_too(project):
    write_words(project)
    project.append("bolts.py", CLOSES_SLOWLY)
    project.write("in.txt", "a\n")
    run = project.start("run . --input lines=in.txt --ui")
    run.until((project / "closing").exists)
    run.interrupt(0)


def test_dead_letters_outlast_a_second_ctrl_c(project):
    write_words(project)
    project.write("in.txt", "a\n<b\n")
    project.program = sys.executable
    run = project.run("-c", INTERRUPTED_TWICE, "run", ".", "--input", "lines=in.txt", "--ui", status=130)
    project.program = BOLTKIT
    kept = re.search(r"again with --state (\S+),", run.stderr)[1]
    assert "ValueError: <b" in project.run("dead-letters list . --json --state", kept).stdout
