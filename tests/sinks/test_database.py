import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from threading import Barrier
from uuid import UUID

import pytest

from boltkit import Row
from boltkit.connectors.database.options import DatabaseOptions
from boltkit.connectors.database.writer import Writer
from boltkit.errors import UsageError
from boltkit.operators.lookup import Lookup
from boltkit.tables.sql_engine import engine_for
from boltkit.testing import Harness
from boltkit.testing.harness import TaskHalted
from tests.sinks import scenarios
from tests.sinks.databases import Sqlite, refused, sink


def store(db, keyed):
    options = {"url": db.url, "table": "t"}
    return scenarios.Store("database", options, lambda: db.sql("select * from t"), db.stopped, keyed)


@pytest.mark.parametrize("db", ["postgres", "mariadb", "mysql", "sqlite"], indirect=True)
@pytest.mark.parametrize("scenario", scenarios.KEYED_CONTRACT)
def test_it_keeps_the_contract(db, tmp_path, scenario):
    target = store(db, keyed=False)._replace(unfit="'many'")
    scenario(target._replace(refused_names=r"\s$") if db.url.startswith("mysql") else target, tmp_path)


@pytest.mark.parametrize("db", ["sqlite", "mariadb", "mysql", "postgres"], indirect=True)
def test_a_delete_finds_its_row_in_a_table_of_the_users(db, tmp_path):
    db.sql("create table t (k varchar(9) primary key, n int not null, boltkit_version bigint)")
    db.sql("insert into t values ('old', 0, null), ('kept', 0, null)")
    spout = scenarios.FEED | {"with": {"hub": "h", "format": "json", "fields": ["k", "n", "_deleted"]}}
    with scenarios.live(store(db, True)._replace(spout=spout), tmp_path) as t:
        t.send({"k": "new", "n": 1, "_deleted": False})
        t.send(*({"k": k, "n": None, "_deleted": True} for k in ("old", "new", "KEPT", "never")))
    assert db.sql("select k from t") == [{"k": "kept"}]


@pytest.mark.parametrize("db", ["postgres-standard-sql", "sqlite-standard-sql"], indirect=True)
@pytest.mark.parametrize("keyed", [False, True])
def test_standard_sql_survives_a_second_owner(db, tmp_path, keyed):
    scenarios.second_owner(store(db, keyed), tmp_path)


def test_real_flights_equal_an_oracle(postgres, tmp_path, shared, monkeypatch):
    monkeypatch.setenv("DB_URL", postgres.url)
    by_secret = store(postgres, keyed=True)._replace(options={"url": "${secret:db-url}", "table": "t"})
    scenarios.flights_by_state(by_secret, tmp_path, shared)


@pytest.mark.parametrize("db", ["postgres", "postgres-standard-sql"], indirect=True)
def test_values_keep_their_types(db):
    record = {
        "id": 2**62,
        "text": "é\t\\N\n",
        "float": 0.1,
        "decimal": Decimal("12345678901234567890.123456789"),
        "bool": True,
        "time": datetime(2026, 1, 1, 2, 3, 4, 5, timezone(timedelta(hours=5))),
        "day": date(2026, 2, 3),
        "bytes": b"\0\xff",
        "uuid": UUID(int=7),
        "json": {"a": [1, None]},
    }
    with sink(db) as t:
        t.send(record, record, dict.fromkeys(record))
    rows = [{name: row[name] for name in record} for row in db.sql("select * from t order by boltkit_version")]
    assert rows == [record, record, dict.fromkeys(record)]
    assert db.sql("select count(json) as n from t") == [{"n": 2}]


def test_sqlite_keeps_digits_and_holds_times_in_utc(tmp_path):
    db, fee = Sqlite(tmp_path / "test.db"), "12345678901234567890.10"
    with sink(db) as t:
        t.send({"fee": Decimal(fee), "at": datetime(2026, 1, 1, 7, tzinfo=timezone(timedelta(hours=5)))})
    assert db.sql("select fee, at from t") == [{"fee": fee, "at": "2026-01-01 02:00:00.000000"}]


def test_names_and_values_never_become_sql(db):
    name, text = 'a"; %s :b ?', "'); drop table t; --%s"
    with sink(db, key=[name]) as t:
        t.send({name: text, "select %": None})
        t.send({name: text, "select %": text})
    assert [(row[name], row["select %"]) for row in db.sql("select * from t")] == [(text, text)]


def test_a_column_whose_first_values_are_null_gets_the_type_of_later_ones(db):
    with sink(db, columns={"fee": "float"}) as t:
        t.send({"n": None, "fee": 1})
        t.send({"n": 5, "fee": 1.5})
    assert db.sql("select n, fee from t order by fee") == [{"n": None, "fee": 1.0}, {"n": 5, "fee": 1.5}]


def test_tasks_race_to_create_the_table_and_its_columns(postgres):
    together = Barrier(4, timeout=60)

    def task(number):
        engine = engine_for(postgres.url)
        writer = Writer(engine, DatabaseOptions(url=postgres.url, table="t"), ["a", "b"])
        for version, b in enumerate([None, 1]):
            together.wait()
            writer.write([Row(f"{number}x{version}", version, {"a": number, "b": b}, 0)])
        engine.dispose()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(task, range(4)))
    assert postgres.sql("select count(*) as n, count(b) as b from t") == [{"n": 8, "b": 4}]


def test_an_existing_table_is_upserted_by_its_own_key_and_each_bad_row_is_one_dead_letter(db):
    db.sql("create table t (id varchar(9) primary key, n bigint check (n >= 0), note text, boltkit_version bigint)")
    db.sql("insert into t values ('a', 0, 'kept', null)")
    bad = [{"id": "c", "n": -1}, {"id": "d", "n": 1.5}, {"id": "e", "n": "x"}, {"id": None, "n": 1}]
    bad += [{"id": "f", "n": 2**63}]
    with sink(db, key="id") as t:
        t.send({"id": "a", "n": 1}, *bad, {"id": "b", "n": "2"})
        assert refused(t) == bad
    rows = db.sql("select id, n, note from t order by id")
    assert rows == [{"id": "a", "n": 1, "note": "kept"}, {"id": "b", "n": 2, "note": None}]


def test_postgresql_refuses_a_nul_a_time_with_no_zone_and_another_rows_unique_value(postgres):
    postgres.sql("create table t (serial serial, s text unique, at timestamptz, boltkit_id text unique)")
    good = {"s": "a", "at": "2026-01-01T01:00:00+01:00"}
    bad = [good | {"s": "\0"}, {"s": "b", "at": "2026-01-01T00:00:00"}, {"s": "c", "at": 5}, good]
    with sink(postgres) as t:
        t.send(good, *bad)
        assert refused(t) == bad
    assert postgres.sql("select s, at from t") == [{"s": "a", "at": datetime(2026, 1, 1, tzinfo=UTC)}]


def test_a_table_that_does_not_fit_halts_and_says_all_that_it_lacks(db):
    db.sql("create table t (k text, owner text not null)")
    with sink(db, key="k") as t, pytest.raises(TaskHalted) as halt:
        t.send({"k": "a", "n": 1}, {"k": "b", "n": 1})
    for lack in ("a column 'n'", "a unique constraint on (k)", "boltkit_version BIGINT", "a default for 'owner'"):
        assert lack in str(halt.value)
    assert t.dead_letters == []


def test_a_table_altered_to_refuse_every_row_halts(postgres):
    with sink(postgres) as t:
        t.send({"n": 1})
        postgres.sql("truncate t; alter table t add owner text not null")
        with pytest.raises(TaskHalted, match="a default for 'owner'"):
            t.send({"n": 2}, {"n": 3})
        assert t.dead_letters == []


def test_a_missing_permission_waits_for_it(postgres):
    postgres.sql("create role guest login; grant usage on schema public to guest")
    with sink(postgres, url=postgres.url.replace("tester", "guest")) as t:
        t.send({"n": 1}, {"n": 2})
        postgres.sql("create table t (n int, boltkit_id text primary key)")
        t.advance("2s")
        assert postgres.sql("select n from t") == []
        postgres.sql("grant select, insert on t to guest")
        t.advance("2m")
        assert (postgres.sql("select n from t order by n"), t.dead_letters) == ([{"n": 1}, {"n": 2}], [])


def test_a_bad_url_or_a_missing_package_is_explained(monkeypatch):
    with pytest.raises(UsageError, match="must be a SQLAlchemy URL"):
        engine_for("127.0.0.1:5432")
    monkeypatch.setitem(sys.modules, "sqlalchemy", None)
    with pytest.raises(UsageError, match=r"boltkit\[database\]"):
        engine_for("sqlite://")


def lookup(db, **options):
    table = {"url": db.url, "table": "shops", "by": {"shop": "id"}, "add": {"name": "str?"}}
    return Harness(Lookup, options=table | options)


@pytest.mark.parametrize("db", ["postgres", "sqlite"], indirect=True)
def test_lookup_reads_a_table_and_keeps_it_when_a_refresh_fails(db):
    db.sql("create table shops (id int, name text, fee numeric(4, 2))")
    db.sql("insert into shops values (1, 'NA', 0.25), (2, null, 1)")
    with lookup(db, add={"name": "str?", "fee": "decimal"}, refresh="1m") as t:
        t.send({"shop": 1}, {"shop": 2}, {"shop": 3})
        for change in ("update shops set name = 'new'", "drop table shops"):
            db.sql(change)
            t.advance("1m")
            t.send({"shop": 1})
        found = [(row["name"], row["fee"]) for row in t.output()]
    assert found == [("NA", Decimal("0.25")), (None, 1), (None, None), *[("new", Decimal("0.25"))] * 2]


@pytest.mark.parametrize("constraint", ["primary key", "unique"])
def test_a_table_of_the_users_may_have_backticks_in_its_names(mariadb, constraint):
    mariadb.sql(f"create table shops (`i``d\\` int {constraint}, `a````b` text, boltkit_version bigint)")
    with sink(mariadb, table="shops", key=["i`d\\"]) as t:
        t.send({"i`d\\": 1, "a``b": "old"})
        t.send({"i`d\\": 1, "a``b": "new"})
    with lookup(mariadb, by={"shop": "i`d\\"}, add=["a``b"]) as t:
        t.send({"shop": 1})
        assert t.output() == [{"shop": 1, "a``b": "new"}]


def test_lookup_waits_for_a_database_that_is_down(postgres):
    postgres.sql("create view few as select 1 as id, 'a' as name")
    with lookup(postgres, table="public.few") as t:
        with postgres.stopped():
            t.send({"shop": 1})
        t.advance("1m")
        assert t.output() == [{"shop": 1, "name": "a"}]


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"table": "shop"}, "no table 'shop'"), ({"add": ["nmae"]}, "Did you mean 'name'"), ({}, "key 1 is also at")],
)
def test_lookup_says_what_is_wrong_with_a_table(postgres, options, cause):
    postgres.sql("create table twice (id, name) as values (1, 'a'), (1, 'b')")
    with lookup(postgres, **{"table": "twice"} | options) as t, pytest.raises(UsageError, match=cause):
        t.send({"shop": 1})


def test_an_integer_that_a_double_would_round_is_a_dead_letter(db):
    with sink(db, columns={"n": "float"}) as t:
        t.send({"n": 1.5}, {"n": 2**53}, {"n": 2**53 + 1})
        assert refused(t) == [{"n": 2**53 + 1}]
    assert db.sql("select n from t order by n") == [{"n": 1.5}, {"n": 2**53}]


def test_a_clash_in_another_unique_column_replaces_no_row_of_mysql(mariadb):
    mariadb.sql("create table t (k int primary key, email varchar(9) unique, n int, boltkit_version bigint)")
    with sink(mariadb, key="k") as t:
        t.send({"k": 1, "email": "a", "n": 1})
        t.send(clash := {"k": 2, "email": "a", "n": 2})
        assert refused(t) == [clash]
    assert mariadb.sql("select k, n from t") == [{"k": 1, "n": 1}]
