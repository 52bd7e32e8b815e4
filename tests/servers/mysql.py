"""A MySQL server on a loopback port."""

import os
import subprocess

from tests.servers.programs import Program, free_port, installed, missing, server_fixture


class MySQL(Program):
    """It is lax and far from UTC, as many servers are."""

    def __init__(self, folder):
        port, program = free_port(), installed("mysqld")
        if program.endswith("mariadbd"):  # which Debian links to under that name
            missing("MySQL")
        data = [program, "--no-defaults", f"--datadir={folder / 'data'}", "--innodb-redo-log-capacity=8M"]
        data += ["--user=root"] * (os.geteuid() == 0)
        subprocess.run([*data, "--initialize-insecure"], check=True, capture_output=True)
        place = ["--bind-address=127.0.0.1", f"--port={port}", "--socket=socket", "--mysqlx=off", "--skip-log-bin"]
        habits = ["--sql-mode=", "--default-time-zone=+05:00", "--max-allowed-packet=1M"]
        command = [*data, *place, *habits, "--innodb-flush-log-at-trx-commit=2"]
        super().__init__(command, folder / "log", b"ready for connections")
        self.port, self.url = port, f"mysql://root@127.0.0.1:{port}/test"


@server_fixture("heavy")
def mysql_server(tmp_path_factory):
    with MySQL(tmp_path_factory.mktemp("mysql")) as server:
        yield server
