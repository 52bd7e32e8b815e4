"""Lookups by any condition equal DuckDB's joins, and versions follow the tuples' times."""

import json
import random
from datetime import datetime
from decimal import Decimal

import duckdb
import pytest
from azure.storage.blob import BlobServiceClient

from boltkit.errors import UsageError
from boltkit.operators.expression.functions import GLOBALS
from boltkit.operators.lookup import Lookup
from boltkit.testing import Harness
from tests.operators.pairing import events, harness, run, spout, topology
from tests.windows.oracle import iso

CONDITIONS = {
    "zone == key": "zone = key",
    "low <= n < high": "low <= n and n < high",
    "key == zone and n > low and high >= n + 2": "key = zone and n > low and high >= n + 2",
    "high > n": "high > n",
    "low == n % 7 or zone == key": "low = n % 7 or zone = key",
    "low != 0 and 60 / low < n and n != 3": "low <> 0 and 60 / low < n and n <> 3",
    "True": "true",
}


def write(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.mark.parametrize("where", CONDITIONS)
@pytest.mark.parametrize(("rows", "missing"), [("all", "drop"), ("first", "keep")])
def test_conditions_equal_duckdb(project, tmp_path, where, rows, missing):
    rng = random.Random(where + rows)
    stream, table = events(rng, size=30), []
    for number in range(40):
        low = rng.randint(0, 30)
        high = rng.choice([None, low, low + 3, low + 20])
        table.append({"id": number, "zone": rng.choice(["a", "b", "c", None]), "low": low, "high": high})
    write(tmp_path / "t.jsonl", table)
    with duckdb.connect() as database:
        database.execute(
            "create table s as select unnest(?) as key, unnest(?) n", [[e[0] for e in stream], [*range(30)]]
        )
        database.execute("create table t as from read_json(?)", [str(tmp_path / "t.jsonl")])
        queries = {
            "all": "select n, id from s join t on {}",
            "first": "select n, min(id) from s left join t on {} group by n",
        }
        expected = database.execute(queries[rows].format(CONDITIONS[where])).fetchall()
    options = {"table": "t.jsonl", "add": {"id": "int", "zone": "str?", "low": "int", "high": "int?"}}
    found, _ = run(project, rng, "lookup", options | {"where": where, "rows": rows, "missing": missing}, 8, s=stream)
    assert sorted(row[2:4] for row in found) == sorted(expected)


def test_an_index_spares_most_rows_and_still_reports_text_against_a_number(tmp_path, monkeypatch):
    write(
        tmp_path / "t.jsonl",
        [{"zone": "a", "low": -1, "high": 10**6}] + [{"zone": "a", "low": n, "high": n} for n in range(999)],
    )
    tested = []
    monkeypatch.setitem(GLOBALS, "abs", tested.append)
    where = "abs(low) is None and zone == key and low <= n <= high"
    options = {"table": str(tmp_path / "t.jsonl"), "add": ["zone", "low", "high"], "where": where, "rows": "all"}
    t = Harness(Lookup, options=options)
    t.send({"key": "a", "n": 500})
    assert tested == [row["low"] for row in t.output()] == [-1, 500]
    with pytest.raises(TypeError, match="'a' is str, but 7 is int"):
        t.send({"key": 7, "n": 500})


@pytest.mark.parametrize(
    "equal",
    [
        [1, True, 1.0],
        [0.0, -0.0],
        [Decimal("1.0"), Decimal("1.00")],
        [datetime.fromisoformat("2026-03-01T09:00+01:00"), datetime.fromisoformat("2026-03-01T08:00Z")],
    ],
)
def test_a_condition_tells_equal_values_apart_in_a_batch(tmp_path, equal):
    write(tmp_path / "t.jsonl", [{"text": str(each)} for each in equal])
    t = Harness(Lookup, options={"table": str(tmp_path / "t.jsonl"), "add": ["text"], "where": "str(n) == text"})
    t.send(*({"n": each} for each in equal * 50))
    assert [row["text"] for row in t.output()] == list(map(str, equal * 50))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", ["column", "files"])
def test_versions_equal_a_search_back_in_time(project, tmp_path, seed, form):
    rng = random.Random(seed)
    stream = events(rng, "ab", 30)
    starts = rng.sample(range(1, stream[-1][1]), 12)
    table = [
        {"key": key, "since": iso(start), "rate": f"{key} {start} {copy}"}
        for start in starts
        for key, copy in ("a1", "a2", "b1")
    ]
    options = {"by": "key", "add": ["rate"], "rows": "all", "missing": "drop"}
    if form == "column":
        write(tmp_path / "t.jsonl", table)
        options |= {"table": "t.jsonl", "valid_from": "since"}
    else:
        for start in starts:
            name = f"t/1970-01-01/00{start // 60:02}{start % 60:02}.jsonl"
            write(tmp_path / name, [row for row in table if row["since"] == iso(start)])
        (tmp_path / "t/1970-01-01/999999.jsonl").write_text("not a version")
        options |= {"table": "t/{date}/{%H%M%S}.jsonl"}
    expected = [
        (n, f"{key} {max(start for start in starts if start <= time)} {copy}")
        for key, time, n in stream
        for copy in ("12" if key == "a" else "1")
        if time >= min(starts)
    ]
    found, _ = run(project, rng, "lookup", options, 8, s=stream)
    assert sorted(row[2:4] for row in found) == sorted(expected)


def rates(project, **place):
    bolt = {"use": "lookup", "inputs": "s", "with": {"by": "key", "add": ["rate"], **place}}
    return project(topology({"s": spout(["key", "at"])}, named=bolt))


def test_a_new_version_is_found_and_a_bad_one_halts(project, tmp_path):
    path = rates(project, table="r-{date}.csv")
    with pytest.raises(UsageError, match=r"No version .* like r-2026-01-31\.csv"):
        harness(path)
    (tmp_path / "r-2029-01-01.csv").write_text("key,rate\na,old\n")
    t = harness(path)
    t.send({"key": "a", "at": "2029-01-02T00:00:00Z"})
    (tmp_path / "r-2029-01-03.csv").write_text("key,rate\na,new\n")
    (tmp_path / "r-2029-01-04.csv").write_text("key,rate\na,one\na,two\n")
    t.advance("1m")
    t.send({"key": "a", "at": "2029-01-03T00:00:00Z"})
    assert [row["rate"] for row in t.output()] == ["old", "new"]
    with pytest.raises(AssertionError, match=r"halted.*r-2029-01-04\.csv:3"):
        t.send({"key": "a", "at": "2029-01-05T00:00:00Z"})


def test_versions_in_blobs(project, azurite, unique_name):
    container = BlobServiceClient.from_connection_string(azurite.connection_string).create_container(unique_name)
    for name in ("2029/01/01", "2029/02/01"):
        container.upload_blob(f"rates/{name}/r.csv", f"key,rate\na,{name}\n")
    path = rates(project, table=unique_name + "/rates/{%Y/%m/%d}/r.csv", connection="${secret:storage}")
    t = harness(path, secrets={"storage": azurite.connection_string}, live=["named"])
    t.send(*({"key": "a", "at": f"{day}T00:00:00Z"} for day in ("2028-12-31", "2029-01-31", "2029-02-01")))
    assert [row["rate"] for row in t.output()] == [None, "2029/01/01", "2029/02/01"]


@pytest.mark.parametrize("text", ["", "[]"])
def test_a_table_may_be_empty_if_that_is_allowed(project, tmp_path, text):
    (tmp_path / "r.json").write_text(text)
    t = harness(rates(project, table="r.json", allow_empty=True))
    t.send({"key": "a", "at": iso(0)})
    assert [row["rate"] for row in t.output()] == [None]
