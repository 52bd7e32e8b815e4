"""SQL Server and Synapse do not install here. So their statements are compiled, and what they do is run on SQLite."""

import inspect
import sqlite3
import ssl
from datetime import UTC, datetime
from decimal import Decimal
from types import SimpleNamespace

import mssql_python
import pytest
import sqlalchemy as sa
from azure.core.credentials import AccessToken
from mssql_python.exceptions import sqlstate_to_exception
from sqlalchemy.dialects import mssql
from sqlalchemy.schema import CreateTable

from boltkit.api.tables import database_packages
from boltkit.connectors.database import made_table, staging
from boltkit.connectors.database.cells import fitted
from boltkit.connectors.database.columns import cells_of
from boltkit.connectors.database.failures import verdict
from boltkit.connectors.database.target import Target
from boltkit.errors import Halt, Retry
from boltkit.tables import sql_identity
from boltkit.tables.sql_engine import engine_for

AZURE_SQL = "mssql://acme.database.windows.net/shop"
NOON = datetime(2026, 1, 1, 12, tzinfo=UTC).replace(tzinfo=None)


def dialect_of(is_synapse=False):
    dialect = engine_for(AZURE_SQL).dialect
    dialect.is_synapse, dialect.server_version_info = is_synapse, (12, 0)
    dialect._setup_version_attributes()
    return dialect


def sql(statement, dialect):
    return " ".join(str(statement.compile(dialect=dialect, compile_kwargs={"literal_binds": True})).split())


class Connecting(BaseException):
    pass


def sign_in_to(url, monkeypatch):
    """What the driver would be given. Nothing connects."""

    def connect(*arguments, **settings):
        raise Connecting(arguments, settings)

    identity = SimpleNamespace(get_token=lambda scope: AccessToken(f"for {scope}", 0))
    monkeypatch.setattr(sql_identity, "credential", lambda: identity)
    monkeypatch.setattr((engine := engine_for(url)).dialect, "connect", connect)
    with pytest.raises(Connecting) as caught:
        engine.connect()
    return caught.value.args


def test_azure_sql_gets_the_identity_as_its_driver_takes_it(monkeypatch):
    arguments, settings = sign_in_to(AZURE_SQL, monkeypatch)
    given = inspect.signature(mssql_python.connect).bind(*arguments, **settings).arguments
    assert given["connection_str"] == "Server=acme.database.windows.net;Database=shop"
    assert (given["token_provider"].get_token("x").token, "kwargs" in given) == ("for x", False)


def test_mysql_and_postgresql_get_a_token_over_verified_tls(monkeypatch):
    _, mysql = sign_in_to("mysql://app@acme.mysql.database.azure.com/shop?ssl_disabled=true", monkeypatch)
    _, postgres = sign_in_to("postgresql://app@acme.postgres.database.azure.com/shop?sslmode=disable", monkeypatch)
    assert mysql["password"] == postgres["password"] == "for https://ossrdbms-aad.database.windows.net/.default"
    assert (mysql["ssl"].verify_mode, mysql["ssl"].check_hostname) == (ssl.CERT_REQUIRED, True)
    assert ("ssl_disabled" in mysql, postgres["sslmode"]) == (False, "verify-full")


@pytest.mark.parametrize(
    "url",
    [
        "mssql://sql.example.com/shop",
        "mssql://me:own@acme.database.windows.net/shop",
        "mysql://app@acme.mysql.database.azure.com.example.com/shop",
        "mysql://app:own@acme.mysql.database.azure.com/shop",
        "postgresql://app@acme.postgres.database.azure.com/shop?host=example.com",
    ],
)
def test_no_token_goes_to_another_host_or_replaces_a_password(url, monkeypatch):
    _, settings = sign_in_to(url, monkeypatch)
    assert ("token_provider" in settings, settings.get("password", "own")) == (False, "own")


def test_an_app_gets_the_driver_that_its_url_needs():
    drivers = {
        url: [line[:5] for line in database_packages(url)[:-1]] for url in (AZURE_SQL, "mariadb://", "${secret:u}")
    }
    assert list(drivers.values()) == [["mssql"], ["pymys"], ["mssql", "psyco", "pymys"]]


def test_synapse_gets_a_table_that_it_can_create():
    dialect = dialect_of(is_synapse=True)
    table = made_table.definition("t", None, {"a]": "str", "at": "local_datetime"}, dialect)
    assert sql(CreateTable(table), dialect) == (
        "CREATE TABLE t ( [a]]] NVARCHAR(max) NULL, at DATETIME2 NULL, boltkit_id VARCHAR(128) NOT NULL, "
        f"boltkit_version BIGINT NOT NULL, CONSTRAINT {table.primary_key.name} PRIMARY KEY NONCLUSTERED (boltkit_id) "
        "NOT ENFORCED ) WITH (CLUSTERED INDEX (boltkit_id), DISTRIBUTION = HASH(boltkit_id))"
    )


def test_synapse_defines_a_table_outside_a_transaction():
    calls = []
    cursor = SimpleNamespace(execute=lambda text, _: calls.append(text))
    cursor.connection = SimpleNamespace(setautocommit=calls.append)
    for statement in ("\nCREATE TABLE t", "INSERT"):
        dialect_of(is_synapse=True).do_execute(cursor, statement, ())
    assert calls == [True, "\nCREATE TABLE t", False, "INSERT"]


def test_the_statements_are_t_sql():
    columns = sa.Column("k", sa.NVARCHAR(9)), sa.Column("boltkit_version", sa.BigInteger)
    target = Target(sa.Table("t", sa.MetaData(), *columns), ["k"], [])
    staged = sa.Table("##s", sa.MetaData(), sa.Column("c0", sa.NVARCHAR(9)), sa.Column("c1", sa.BigInteger))

    def steps(replace, dialect):
        return [
            sql(each, dialect) for each in staging.statements(target, staged, target.table.c.keys(), replace, dialect)
        ]

    as_bytes = "CAST(CAST({} AS NVARCHAR(max)) AS VARBINARY(max))".format
    assert steps(True, dialect_of()) == [
        "UPDATE t SET boltkit_version=[##s].c1 FROM t, [##s] "
        "WHERE t.k = [##s].c0 AND coalesce(t.boltkit_version, -1) < [##s].c1",
        "INSERT INTO t (k, boltkit_version) SELECT [##s].c0, [##s].c1 FROM [##s] "
        "WHERE NOT (EXISTS (SELECT * FROM t WHERE t.k = [##s].c0))",
        f"SELECT TOP 1 [##s].c0 FROM [##s], t WHERE t.k = [##s].c0 AND {as_bytes('t.k')} != {as_bytes('[##s].c0')}",
    ]
    assert steps(False, dialect_of(is_synapse=True))[0] == (
        "DELETE FROM t WHERE EXISTS (SELECT * FROM [##s] WHERE t.k = [##s].c0 AND [##s].c0 IS NULL)"
    )


@pytest.mark.parametrize("copy_fails", [False, True])
def test_a_staged_batch_keeps_the_newest_row_of_each_key(sqlite, copy_fails):
    copied = []

    class Cursor(sqlite3.Cursor):
        def bulkcopy(self, name, rows, **options):
            """As in the driver, it has a connection of its own, and a failure may leave some rows behind."""
            inspect.signature(mssql_python.Cursor.bulkcopy).bind(self, name, rows, **options)
            for row in rows[: 3 if copy_fails else None]:
                sqlite.sql(f"insert into {name} values {row}")
            copied.append(len(rows))
            if copy_fails:
                raise RuntimeError

    class Connection(sqlite3.Connection):
        def cursor(self):
            return super().cursor(Cursor)

    sqlite.sql("create table t (k text collate nocase primary key, n int, boltkit_version bigint)")
    engine = sa.create_engine(sqlite.url, connect_args={"factory": Connection})
    engine.dialect.driver = "mssqlpython"
    target, stage = Target(sa.Table("t", sa.MetaData(), autoload_with=engine), ["k"], []), staging.Staging(engine)

    def put(keys, version):
        with engine.begin() as connection:
            stage.put(
                connection,
                target,
                {"k": keys, "n": [version] * len(keys), "boltkit_version": [version] * len(keys)},
                True,
            )

    put(["k0"], 3)
    put(["k1"], 1)
    put([f"k{n}" for n in range(50)], 2)
    with pytest.raises(ValueError, match="spelt differently"):
        put(["K1"], 4)
    stage.drop()
    engine.dispose()
    assert {row["k"]: row["n"] for row in sqlite.sql("select * from t")} == {f"k{n}": 2 if n else 3 for n in range(50)}
    assert (copied, sqlite.sql("select name from sqlite_master where type = 'table'")) == ([50], [{"name": "t"}])


@pytest.mark.parametrize(
    ("column", "good", "bad"),
    [
        (sa.VARCHAR(collation="SQL_Latin1_General_CP1_CI_AS"), "é€", "Ω"),
        (sa.VARCHAR(collation="SQL_Latin1_General_CP1250_CI_AS"), "a", "ñ"),
        (sa.VARCHAR(2, collation="Latin1_General_100_CI_AS_SC_UTF8"), "Ω", "abc"),
        (sa.NCHAR(2, collation="SQL_Latin1_General_CP1_CI_AS"), "Ω", "a "),
        (sa.DATETIME(), NOON.replace(microsecond=997_000), NOON.replace(microsecond=999_000)),
        (mssql.SMALLDATETIME(), NOON, NOON.replace(second=1)),
        (mssql.DATETIME2(precision=0), NOON, NOON.replace(microsecond=1)),
        (mssql.DATETIMEOFFSET(precision=7, timezone=True), NOON.replace(tzinfo=UTC), NOON),
        (mssql.MONEY(), Decimal("0.0001"), 0.00001),
        (sa.FLOAT(precision=53), 0.1 + 0.2, float("nan")),
    ],
)
def test_what_sql_server_would_change_is_refused(column, good, bad):
    assert fitted(sa.Column("c", column), cells_of([good], {type(good)}), dialect_of()) == [good]
    with pytest.raises(ValueError, match="does not fit"):
        fitted(sa.Column("c", column), cells_of([bad], {type(bad)}), dialect_of())


@pytest.mark.parametrize(
    ("state", "number", "text", "expected"),
    [
        ("23000", 547, "", ValueError),
        ("42000", 2628, "", ValueError),
        ("28000", 18456, "Login failed for user 'me'", Halt),
        ("28000", 18456, "Login failed for user '<token-identified principal>'", Retry),
        ("42000", 229, "The INSERT permission was denied", Retry),
        ("40001", 1205, "deadlocked", Retry),
        ("08S01", 10054, "", Retry),
    ],
)
def test_the_drivers_errors_blame_the_right_party(state, number, text, expected):
    assert type(verdict(sqlstate_to_exception(state, text, native_error=number), dialect_of(), "")) is expected
