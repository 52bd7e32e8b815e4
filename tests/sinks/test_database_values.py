"""A table holds the value that the sink was given, or the row is a dead letter."""

import math
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from threading import Barrier
from uuid import UUID

import pytest

from boltkit import Row
from boltkit.connectors.database.options import DatabaseOptions
from boltkit.connectors.database.writer import Writer
from boltkit.tables.sql_engine import engine_for
from boltkit.testing.harness import TaskHalted
from tests.sinks.azure_servers import batched
from tests.sinks.databases import refused, sink
from tests.sinks.scenarios import Store

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)
LOCAL_NOON = NOON.replace(tzinfo=None)
PRECISE = NOON.replace(microsecond=123_450)
ONE_OF_EACH_KIND = [5, True, "007", b"\xff", UUID(int=7), NOON, date(2026, 2, 3)]
each_database = pytest.mark.parametrize("db", ["postgres", "sqlite", "mariadb", "mysql"], indirect=True)


def column(db, name="v"):
    return [row[name] for row in db.sql("select * from t order by boltkit_version")]


def send_each(t, values):
    for value in values:
        t.send({"v": value})


@each_database
@pytest.mark.parametrize(
    "values", [[5, 0.1 + 0.2], [2**53 + 1, 0.5], [0.1 + 0.2, 2**53 + 1], [5, 2**64], [0.1 + 0.2, Decimal(1) / 3]]
)
def test_a_column_of_numbers_widens_and_rounds_none(db, values):
    with sink(db) as t:
        send_each(t, values)
        assert t.dead_letters == []
    assert [Decimal(str(each)) for each in column(db)] == [Decimal(str(each)) for each in values]


@each_database
def test_a_column_keeps_its_kind_and_its_stored_values(db):
    first = {f"c{at}": value for at, value in enumerate(ONE_OF_EACH_KIND)}
    strays = [first | {name: other} for name, own in first.items() for other in ONE_OF_EACH_KIND if other is not own]
    with sink(db) as t:
        t.send(first)
        before = db.sql("select * from t")
        for stray in strays:
            t.send(stray)
        assert len(t.dead_letters) == len(strays)
    assert repr(db.sql("select * from t")) == repr(before)


@each_database
@pytest.mark.parametrize("numbers", [[5, 7], [5, 2.5], [Decimal("0.5"), 5], [2**53 + 1, 0.5]])
def test_text_among_numbers_is_a_dead_letter_that_names_the_column_and_the_cure(db, numbers):
    with sink(db) as t:
        send_each(t, [*numbers, "n/a", "007", [1], 1])
        assert refused(t) == [{"v": "n/a"}, {"v": "007"}, {"v": [1]}]
        assert re.search(r"'v' holds numbers, and 'n/a' is .*`map`.*`columns`", t.dead_letters[0]["error"])
    assert list(map(Decimal, column(db))) == [*numbers, 1]


@each_database
@pytest.mark.parametrize(
    ("values", "strays"),
    [
        (["n/a", "n/a", 5], ["n/a", "n/a"]),
        (["", "", NOON], ["", ""]),
        ([0, NOON, NOON], [0]),
        ([True, 1, 0.5], [True]),
    ],
)
def test_among_the_first_rows_text_loses_and_then_the_commonest_kind_wins(db, values, strays):
    engine = engine_for(db.url)
    writer = Writer(engine, DatabaseOptions(url=db.url, table="t"), ["v"])
    with pytest.raises(ValueError, match="another kind"):
        writer.write([Row(str(at), at, {"v": value}, 0) for at, value in enumerate(values)])
    engine.dispose()
    with sink(db) as t:
        send_each(t, values)
        assert refused(t) == [{"v": value} for value in strays]
    assert len(column(db)) == len(values) - len(strays)


def test_text_that_its_batch_replaces_does_not_choose_the_column(sqlite, tmp_path):
    store = Store("database", {"url": sqlite.url, "table": "t", "key": "k"}, None, None)
    with batched(store, tmp_path, ["k", "v"], allow_errors=True) as t:
        t.send({"k": 1, "v": "n/a"}, {"k": 1, "v": 5})
        assert refused(t) == [{"k": 1, "v": "n/a"}]
    assert column(sqlite) == [5]


@each_database
def test_a_column_that_is_declared_as_text_takes_every_kind(db):
    with sink(db, columns={"v": "str"}) as t:
        send_each(t, [5, "n/a", True])
    assert sorted(column(db)) == ["5", "n/a", "true"]


def test_sqlite_still_puts_decimals_in_a_text_column_of_the_first_release(sqlite):
    sqlite.sql(
        "create table t (v text, boltkit_id varchar(128) not null, boltkit_version bigint not null,"
        " constraint boltkit_made_0 primary key (boltkit_id))"
    )
    with sink(sqlite) as t:
        t.send({"v": Decimal("0.10")})
    assert column(sqlite) == ["0.10"]


def test_mysql_does_not_widen_a_column_whose_numbers_would_be_rounded(mariadb):
    with sink(mariadb) as t:
        send_each(t, [1e-40, 2**53 + 1, 0.5])
        assert refused(t) == [{"v": 2**53 + 1}]
    assert column(mariadb) == [1e-40, 0.5]


@pytest.mark.parametrize("together", [False, True])
def test_a_row_that_its_batch_replaces_still_counts(sqlite, tmp_path, together):
    store = Store("database", {"url": sqlite.url, "table": "t", "key": "k", "columns": {"n": "int"}}, None, None)
    records = [{"k": 1, "n": 1, "v": 0.5}, {"k": 1, "n": 1.5, "v": 1}, {"k": 1, "n": 2, "v": 2}]
    with batched(store, tmp_path, ["k", "n", "v"], allow_errors=True) as t:
        for batch in [records] if together else [[record] for record in records]:
            t.send(*batch)
        assert refused(t) == [records[1]]
    assert repr(column(sqlite)) == "[2.0]"


@each_database
def test_a_task_notices_that_another_has_widened_a_column(db):
    with sink(db, key="k") as one, sink(db, key="k") as other:
        for k in range(8):
            one.send({"k": k, "v": 1})
        other.send({"k": 8, "v": 0.5})
        one.send({"k": 9, "v": 2**53 + 1})
        assert one.dead_letters + other.dead_letters == []
    assert [Decimal(row["v"]) for row in db.sql("select v from t where k > 7 order by k")] == [0.5, 2**53 + 1]


@each_database
def test_a_declared_type_is_reached_and_never_left(db):
    with sink(db) as t:
        t.send({"v": 1})
    with sink(db, columns={"v": "float"}) as t:
        send_each(t, [None, 1.5, "n/a"])
        assert refused(t) == [{"v": "n/a"}]
    assert 1.5 in column(db)


def test_sqlite_keeps_indexes_triggers_and_views_through_a_widening(sqlite):
    with sink(sqlite) as t:
        t.send({"v": 1})
        sqlite.sql("create unique index once on t (v)")
        sqlite.sql("create view seen as select v from t")
        sqlite.sql("create trigger no_nine before insert on t when new.v = 9 begin select raise(abort, 'no'); end")
        send_each(t, [2.5, 2**53 + 1, 2.5, 9])
        assert refused(t) == [{"v": 2.5}, {"v": 9}]
    assert sqlite.sql("select v from seen") == [{"v": 1}, {"v": 2.5}, {"v": 2**53 + 1}]


def test_a_view_that_prevents_a_widening_halts_and_is_named(postgres):
    with sink(postgres) as t:
        t.send({"v": 1})
        postgres.sql("create view seen as select v from t")
        with pytest.raises(TaskHalted, match=r"'v' of 't' must be widened.*used by a view"):
            t.send({"v": 2.5})


def test_a_mysql_table_of_the_first_release_is_widened(mariadb):
    mariadb.sql(
        "create table t (at datetime, s text, n bigint, boltkit_id varchar(128) not null,"
        " boltkit_version bigint not null, constraint boltkit_made_0 primary key (boltkit_id))"
    )
    record = {"at": PRECISE, "s": "😀" * 20_000, "n": 2.5, "new": 1}
    with sink(mariadb) as t:
        t.send(record)
    assert mariadb.sql("select at, s, n, new from t") == [record | {"at": PRECISE.replace(tzinfo=None)}]


@pytest.mark.parametrize(
    ("db", "sql_type", "good", "stored", "bad"),
    [
        ("postgres", "numeric(6, 2)", [0.1, "1.500"], [Decimal("0.1"), 1.5], [1.005, Decimal("1e-9"), 10_000, "x"]),
        ("postgres", "numeric(6)", [5.0], [5], [5.5]),
        ("postgres", "numeric(4, 1)[]", [[0.5, None]], [[0.5, None]], [[0.25]]),
        ("postgres", "real", [0.1, 2**24, math.inf], [0.1, 2**24, math.inf], [0.123456789, 2**24 + 1, 1e39]),
        ("postgres", "float8", [Decimal("0.1")], [0.1], [Decimal(1) / 3, str(2**53 + 1)]),
        ("postgres", "varchar(3)", ["abc"], ["abc"], ["abcd", "abc "]),
        ("postgres", "text", [math.nan, 5.0], ["NaN", "5.0"], [[math.nan]]),
        ("postgres", "timestamptz(3)", [NOON], [NOON], [PRECISE]),
        ("postgres", "time", ["01:00:00"], [time(1)], ["01:00:00+02:00"]),
        ("postgres", "money", [1.5], ["$1.50"], [1.005, "1.005"]),
        ("postgres", "jsonb", [{1: 2}], [{"1": 2}], [{1: 2, "1": 3}, [math.inf]]),
        ("sqlite", "double", [math.inf], [math.inf], [math.nan]),
        ("sqlite", "numeric", [Decimal("0.1")], [0.1], [Decimal(1) / 3]),
        ("mariadb", "datetime", [NOON], [LOCAL_NOON], [PRECISE]),
        ("mariadb", "timestamp(6) null", [NOON], [LOCAL_NOON.replace(hour=17)], [LOCAL_NOON]),
        ("mariadb", "time", ["01:00:00"], [timedelta(hours=1)], ["01:00:00.5"]),
        ("mariadb", "tinyint", [127], [127], [128, 1.5]),
        ("mariadb", "decimal(6, 2)", [0.5], [0.5], [1.005, 10_000]),
        ("mariadb", "double", [0.1 + 0.2], [0.1 + 0.2], [math.nan, math.inf]),
        ("mariadb", "float", [0.5], [0.5], [0.123456789]),
        ("mariadb", "tinytext charset latin1", ["é"], ["é"], ["😀", "x" * 256]),
        ("mariadb", "longtext", ["x"], ["x"], ["x" * 2_000_000]),
        ("mariadb", "enum('a', 'b')", ["b"], ["b"], [2, "A"]),
        ("mariadb", "binary(2)", [b"ab"], [b"ab"], [b"a", b"abc"]),
    ],
    indirect=["db"],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_a_column_of_your_own_would_change_is_a_dead_letter(db, sql_type, good, stored, bad):
    db.sql(f"create table t (v {sql_type}, boltkit_id varchar(128) unique, boltkit_version bigint)")
    with sink(db) as t:
        send_each(t, [*bad, *good])
        assert len(t.dead_letters) == len(bad)
    assert column(db) == stored


def test_a_domain_rounds_nothing(postgres):
    postgres.sql("create domain price as numeric(6, 2); create table t (v price, boltkit_id text unique)")
    with sink(postgres) as t:
        send_each(t, [1.005, 1.5])
        assert refused(t) == [{"v": 1.005}]
    assert postgres.sql("select v from t") == [{"v": 1.5}]


def test_keys_that_mysql_takes_for_one_do_not_overwrite_each_other(mariadb):
    mariadb.sql("create table t (k varchar(9), day date, v int, boltkit_version bigint, primary key (k, day))")
    with sink(mariadb, key=["k", "day"]) as t:
        for v, k in enumerate(["é", "é", "E", "é "]):
            t.send({"k": k, "day": date(2026, 1, 1), "v": v})
        assert [each["k"] for each in refused(t)] == ["E", "é "]
    assert mariadb.sql("select k, v from t") == [{"k": "é", "v": 1}]


def partitioned(postgres, unique):
    postgres.sql(
        f"create table t (k int, day date, boltkit_id text, boltkit_version bigint, unique ({unique}))"
        " partition by range (day)"
    )
    postgres.sql("create table january partition of t for values from ('2026-01-01') to ('2026-02-01')")


@pytest.mark.parametrize(
    ("key", "unique"), [([], "boltkit_id, day"), (["k", "day"], "boltkit_id, day"), (["k", "day"], "k, day")]
)
def test_a_partitioned_table_holds_each_row_once(postgres, key, unique):
    partitioned(postgres, unique)
    records = [{"k": 1, "day": date(2026, 1, 1)}, {"k": 2, "day": date(1970, 1, 1)}, {"k": 3, "day": date(2026, 1, 2)}]
    for _ in range(2):
        with sink(postgres, key=key) as t:
            t.send(*records)
            assert refused(t) == [records[1]]
    assert postgres.sql("select k, day from t order by k") == records[::2]


def test_a_partitioning_that_would_split_a_key_halts(postgres):
    partitioned(postgres, "boltkit_id, day")
    with sink(postgres, key="k") as t, pytest.raises(TaskHalted, match="fields of `key` that partition it"):
        t.send({"k": 1, "day": date(2026, 1, 1)})


@pytest.mark.parametrize(
    ("db", "table", "record", "cause"),
    [
        ("postgres", "nowhere.t", {"n": 1}, 'schema "nowhere" does not exist'),
        ("postgres", "t", {"n" * 64: 1}, "is too long"),
        ("postgres", "computed", {"n": 1}, "generated column"),
        ("sqlite", "computed", {"n": 1}, "generated column"),
        ("mariadb", "computed", {"n": 1}, "generated column"),
        ("sqlite", "t", {"n": 1, "N": 2}, "duplicate column name"),
        ("mariadb", "t", {"n": 1, "N": 2}, "Duplicate column name"),
    ],
    indirect=["db"],
)
def test_what_waiting_cannot_cure_halts(db, table, record, cause):
    db.sql("create table computed (n int generated always as (1) stored, boltkit_id varchar(128) unique)")
    with sink(db, table=table) as t, pytest.raises(TaskHalted, match=cause):
        t.send(record)


@pytest.mark.parametrize(
    ("db", "cause"), [("postgres", 'role "stranger" does not exist'), ("mariadb", "Access denied")], indirect=["db"]
)
def test_a_refused_sign_in_halts(db, cause):
    url = re.sub(r"//\w+@", "//stranger:wrong@", db.url)
    with sink(db, url=url) as t, pytest.raises(TaskHalted, match=cause):
        t.send({"n": 1})


@each_database
def test_tasks_that_race_to_widen_a_column_lose_nothing(db):
    values = [1, 0.5, 2**53 + 1, Decimal("0.25")]
    together = Barrier(len(values), timeout=60)

    def task(value):
        with sink(db, key="k") as t:
            t.send({"k": f"first {value}", "v": 7})
            together.wait()
            t.send({"k": str(value), "v": value})
            t.advance("1m")
            return t.dead_letters

    with ThreadPoolExecutor(len(values)) as pool:
        assert not any(list(pool.map(task, values)))
    assert sorted(Decimal(each) for each in column(db)) == sorted([*values, *[7] * len(values)])
