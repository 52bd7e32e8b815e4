import pytest

from boltkit.connectors.database import statements
from tests.sinks.databases import MySQL, Postgres, Sqlite


@pytest.fixture
def postgres(postgres_server):
    return Postgres(postgres_server)


@pytest.fixture
def mariadb(mariadb_server):
    return MySQL(mariadb_server)


@pytest.fixture
def mysql(mysql_server):
    return MySQL(mysql_server)


@pytest.fixture
def sqlite(tmp_path):
    return Sqlite(tmp_path / "test.db")


@pytest.fixture(params=["postgres", "sqlite", "mariadb", "mysql", "postgres-standard-sql", "sqlite-standard-sql"])
def db(request, monkeypatch):
    name, _, standard = request.param.partition("-")
    if standard:
        monkeypatch.setattr(statements, "BY_DRIVER", {})
    return request.getfixturevalue(name)
