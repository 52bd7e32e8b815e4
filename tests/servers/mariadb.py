"""A MariaDB server on a loopback port."""

import os
import subprocess

from tests.servers.programs import Program, free_port, installed, server_fixture


def data_flags(folder):
    return ["--no-defaults", f"--datadir={folder / 'data'}", *["--user=root"] * (os.geteuid() == 0)]


class MySQLFamily(Program):
    """It is lax and far from UTC, as many servers are."""

    def __init__(self, command, folder):
        self.port = free_port()
        self.url = f"mysql://root@127.0.0.1:{self.port}/test"
        place = ["--bind-address=127.0.0.1", f"--port={self.port}", "--socket=socket"]
        habits = ["--sql-mode=", "--default-time-zone=+05:00", "--max-allowed-packet=1M"]
        command = [*command, *place, *habits, "--innodb-flush-log-at-trx-commit=2"]
        super().__init__(command, folder / "log", b"ready for connections")


class MariaDB(MySQLFamily):
    def __init__(self, folder):
        data = [*data_flags(folder), "--innodb-log-file-size=8M"]
        setup = [installed("mariadb-install-db"), *data, "--auth-root-authentication-method=normal"]
        subprocess.run(setup, check=True, capture_output=True)
        super().__init__([installed("mariadbd"), *data], folder)


@server_fixture("server")
def mariadb_server(tmp_path_factory):
    with MariaDB(tmp_path_factory.mktemp("mariadb")) as server:
        yield server
