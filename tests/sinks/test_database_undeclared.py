"""Records that bring their own fields, some with names that no column can have."""

import pytest

from boltkit.connectors.database import writer
from boltkit.connectors.database.target import find_table
from boltkit.testing.harness import TaskHalted
from tests.sinks import scenarios
from tests.sinks.databases import sink

pytestmark = pytest.mark.parametrize("db", ["sqlite", "postgres", "mariadb", "mysql"], indirect=True)
together = pytest.mark.parametrize("size", [1, 100], ids=["one by one", "together"])

REFUSED = ["", "a\0b", "boltkit_id", "Boltkit_Version", "__[POSTCOMPILE_x]", "x" * 10_000]
REFUSED_BY = {"postgresql": ["xmin", "x" * 64], "mysql": ["a ", "a\nb", "😀", "x" * 65], "sqlite": []}


def written(db, folder, records, size, keyed=False):
    """The table's rows without their nulls and the sink's own columns, and the dead letters' errors."""
    spout = scenarios.spout_of({"k": "int", "*": "any"})
    store = scenarios.Store("database", {"url": db.url, "table": "t"}, None, None, keyed, spout=spout)
    with scenarios.live(store, folder) as t:
        for at in range(0, len(records), size):
            t.send(*records[at : at + size])
        t.finish()
        errors = {letter["content"]["k"]: letter["error"] for letter in t.dead_letters}
    return list(map(fields_of, db.sql("select * from t order by k"))), errors


def fields_of(row):
    return {name: cell for name, cell in row.items() if cell is not None and "boltkit" not in name}


@together
def test_a_bad_name_costs_only_its_own_row(db, tmp_path, size):
    names = REFUSED + next(names for kind, names in REFUSED_BY.items() if db.url.startswith(kind))
    odd = [*({name: 1} for name in names), {"a": 1, "A": 2}, {f"c{at}": 1 for at in range(1_000)}]
    good = [{"k": -2, "n": 1}, {"k": -1, "later": 2}]
    rows, errors = written(db, tmp_path, [*(each | {"k": k} for k, each in enumerate(odd)), *good], size)
    assert (rows, sorted(errors)) == (good, list(range(len(odd))))
    assert "share the column 'a'" in errors[len(odd) - 2]
    assert "over 1,000 columns" in errors[len(odd) - 1]


@together
def test_names_in_another_letter_case_share_a_column(db, tmp_path, size):
    records = [{"k": k, "USERID": None, name: k} for k, name in enumerate(["userId", "UserID", "userid"])]
    assert written(db, tmp_path, records, size) == ([{"k": k, "userId": k} for k in range(3)], {})


@together
def test_columns_that_a_rival_task_adds_meanwhile_are_shared_in_any_letter_case(db, tmp_path, monkeypatch, size):
    written(db, tmp_path, [{"k": 0}], 1, keyed=True)
    rivals = ["a", "b", "c", "d"]

    def find_then_lose_a_race(*arguments):
        found = find_table(*arguments)
        if rivals:
            db.sql(f"alter table t add {rivals.pop(0)} bigint")
        return found

    monkeypatch.setattr(writer, "find_table", find_then_lose_a_race)
    records = [{"k": k, "A": 1, "B": 2, "C": 3, "D": 4} for k in (1, 2)]
    rows = [{"k": 0}, *({name.lower(): value for name, value in each.items()} for each in records)]
    assert written(db, tmp_path, records, size, keyed=True) == (rows, {})


def test_a_table_that_a_rival_task_makes_meanwhile_is_shared_in_any_letter_case(db, tmp_path, monkeypatch):
    written(db, tmp_path, [{"k": 0, "userId": 0}], 1, keyed=True)
    too_early = [None]
    monkeypatch.setattr(writer, "find_table", lambda *given: too_early.pop() if too_early else find_table(*given))
    rows = [{"k": 0, "userId": 0}, {"k": 1, "userId": 1}]
    assert written(db, tmp_path, [{"k": 1, "userid": 1}], 1, keyed=True) == (rows, {})


@together
def test_a_later_row_leaves_nothing_of_an_earlier_one(db, tmp_path, size):
    records = [{"k": 1, "a": 1, "b": 1}, {"k": 2, "b": 2}, {"k": 1, "b": 3}, {"k": 2}]
    assert written(db, tmp_path, records, size, keyed=True) == ([{"k": 1, "b": 3}, {"k": 2}], {})


@together
def test_a_table_of_the_users_keeps_its_defaults_and_refuses_only_rows_that_do_not_fit(db, tmp_path, size):
    db.sql(
        "create table t (k int primary key, n int not null, level int not null default 7, "
        "twice int generated always as (n * 2) stored, boltkit_version bigint default 0)"
    )
    records = [{"k": 0}, {"k": 1, "N": 1}, {"k": 2, "n": 2, "level": 9, "gone": None}, {"k": 3, "n": 3, "stray": 1}]
    rows, errors = written(db, tmp_path, [*records, {"k": 4, "n": 4, "twice": 8}], size, keyed=True)
    assert rows == [{"k": 1, "n": 1, "level": 7, "twice": 2}, {"k": 2, "n": 2, "level": 9, "twice": 4}]
    assert sorted(errors) == [0, 3, 4]
    assert "no column 'stray'" in errors[3]
    assert db.sql("select k from t where boltkit_version = 0") == []


@together
def test_a_default_does_not_make_the_result_depend_on_the_batches(db, tmp_path, size):
    db.sql("create table t (k int primary key, u int unique, level int default 7, boltkit_version bigint)")
    records = [{"k": 1, "level": 9}, {"k": 1}, {"k": 2, "u": 5, "level": 1}, {"k": 3, "u": 5}]
    rows, errors = written(db, tmp_path, records, size, keyed=True)
    assert (rows, list(errors)) == ([{"k": 1, "level": 9}, {"k": 2, "u": 5, "level": 1}], [3])


def test_a_key_that_is_deleted_and_written_again_in_one_batch_gets_the_default(db, tmp_path):
    db.sql("create table t (k int primary key, level int default 7, boltkit_version bigint)")
    spout = scenarios.FEED | {"with": scenarios.FEED["with"] | {"fields": {"k": "int", "_deleted": "bool", "*": "any"}}}
    store = scenarios.Store("database", {"url": db.url, "table": "t"}, None, None, keyed=True, spout=spout)
    with scenarios.live(store, tmp_path) as t:
        t.send({"k": 1, "_deleted": False, "level": 9})
        t.send({"k": 1, "_deleted": True}, {"k": 1, "_deleted": False})
    assert db.sql("select k, level from t") == [{"k": 1, "level": 7}]


def test_a_declared_name_that_cannot_be_used_halts_before_the_table_is_touched(db):
    name = "a\nb" if db.url.startswith("mysql") else "a\0b"
    with pytest.raises(TaskHalted, match="cannot be used in this database"), sink(db) as t:
        t.send({name: 1})
    db.sql("create table t (k int)")
