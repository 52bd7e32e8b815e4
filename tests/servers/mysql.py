"""A MySQL server on a loopback port."""

import subprocess

from tests.servers.mariadb import MySQLFamily, data_flags
from tests.servers.programs import installed, missing, server_fixture


class MySQL(MySQLFamily):
    def __init__(self, folder):
        program = installed("mysqld")
        if program.endswith("mariadbd"):  # which Debian links to under that name
            missing("MySQL")
        command = [program, *data_flags(folder), "--innodb-redo-log-capacity=8M"]
        subprocess.run([*command, "--initialize-insecure"], check=True, capture_output=True)
        super().__init__([*command, "--mysqlx=off", "--skip-log-bin"], folder)


@server_fixture("heavy")
def mysql_server(tmp_path_factory):
    with MySQL(tmp_path_factory.mktemp("mysql")) as server:
        yield server
