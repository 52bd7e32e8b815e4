import csv
import io
import json
import random
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow.parquet
import pytest
from azure.storage.blob import ContainerClient

from boltkit.connectors.blob.sink import BlobSink
from boltkit.errors import UsageError
from boltkit.testing import Harness
from boltkit_local.azurite import ACCOUNT_KEY
from tests.sinks.azure_servers import Storage, batched
from tests.sinks.scenarios import (
    CONTRACT,
    Store,
    flights_by_state,
    hostile_undeclared_names,
    live,
    spout_of,
    too_many_columns,
)

START = "2026-01-01T00:00:00Z"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Storage("blob", tmp_path_factory.mktemp("blobs")) as server:
        yield server


class Lake:
    def __init__(self, server, name):
        self.container = ContainerClient.from_connection_string(server.connection_string, name)
        self._server, self._options = server, {"connection_string": server.connection_string, "container": name}

    def store(self, **options):
        return Store("blob", self._options | options, self.rows, self._server.stopped)

    def harness(self, **options):
        return Harness(BlobSink, options=self._options | options, start=START)

    def files(self):
        names = [name for name in self.container.list_blob_names() if not name.endswith("_types.json")]
        return {name: io.BytesIO(self.container.download_blob(name).readall()) for name in names}

    def rows(self):
        return [row for name, file in self.files().items() for row in _read(name, file)]


def _read(name, file):
    if name.endswith(".parquet"):
        return pyarrow.parquet.read_table(file).to_pylist()
    if name.endswith(".csv"):
        return csv.DictReader(io.TextIOWrapper(file, "utf-8", newline=""))
    return map(json.loads, file)


@pytest.fixture
def lake(server, unique_name):
    lake = Lake(server, unique_name)
    with lake.container:
        lake.container.create_container()
        yield lake


@pytest.mark.parametrize("scenario", CONTRACT)
def test_it_keeps_the_contract(lake, tmp_path, scenario):
    scenario(lake.store(file_mb=0.0007), tmp_path)


@pytest.mark.parametrize("form", ["csv", "parquet"])
@pytest.mark.parametrize("scenario", [hostile_undeclared_names, too_many_columns])
def test_undeclared_fields_add_only_columns_that_can_be_written(lake, tmp_path, form, scenario):
    def rows():
        return [{name: int(cell) for name, cell in row.items() if cell not in (None, "")} for row in lake.rows()]

    scenario(lake.store(format=form)._replace(rows=rows), tmp_path)


def test_rows_with_ever_new_names_go_to_files_of_few_columns(lake, tmp_path):
    records = [{f"c{n}_{at}": n for at in range(400)} for n in range(5)]
    with live(lake.store(format="parquet")._replace(spout=spout_of(["*"])), tmp_path) as t:
        t.send(*records)
        t.finish()
    assert [len(row) for row in lake.rows()] == [800, 800, 800, 800, 400]
    assert [{name: cell for name, cell in row.items() if cell is not None} for row in lake.rows()] == records


def test_flights_land_in_parquet_as_the_oracle_says(lake, tmp_path, shared):
    flights_by_state(lake.store(format="parquet"), tmp_path, shared)


@pytest.mark.parametrize(("seed", "form"), [(0, "jsonl"), (1, "csv"), (2, "parquet")])
def test_owners_whose_timers_differ_make_one_chain_of_files(lake, seed, form):
    chance = random.Random(seed)
    owners = {lake.harness(format=form, max_wait=wait): 0 for wait in ("2s", "3s", "7s")}
    while behind := [owner for owner, second in owners.items() if second < 20]:
        owner = chance.choice(behind)
        owner.send({"n": owners[owner]})
        owner.advance("1s")
        owners[owner] += 1
        if chance.random() < 0.2:
            owner.restart()
    for owner in owners:
        owner.finish()
        owner.close()
    assert [int(row["n"]) for row in lake.rows()] == list(range(20))


def test_batches_gather_into_a_file_for_each_period(lake):
    with lake.harness(path="raw/taps", partition="hour") as t:
        for n, minute in enumerate(["00:57", "00:58", "00:59", "01:00"]):
            t.send({"n": n}, at=f"2026-01-01T{minute}:00Z")
            t.restart()
        assert lake.files() == {}
        t.advance("5m")
    assert {name.rpartition("/")[0]: file.read() for name, file in lake.files().items()} == {
        "raw/taps/year=2026/month=01/day=01/hour=00": b'{"n":0}\n{"n":1}\n{"n":2}\n',
        "raw/taps/year=2026/month=01/day=01/hour=01": b'{"n":3}\n',
    }


def test_csv_holds_no_formula(lake):
    with lake.harness(format="csv", partition="none") as t:
        t.send(*({"=a": cell} for cell in ("=1+1", " =A1", "@x", "-x", -1, Decimal("-1.50"), 'a,"b"\nc', None, [1])))
        t.finish()
    assert [row["'=a"] for row in lake.rows()] == ["'=1+1", "' =A1", "'@x", "'-x", "-1", "-1.50", 'a,"b"\nc', "", "[1]"]


def test_csv_text_can_be_read_back(lake):
    with lake.harness(format="csv") as t:
        t.send(*({"a": cell, "b": 1} for cell in ("+4412", "-1+1", "'=x", "'x", "", None)))
        t.finish()
    [file] = lake.files().values()
    assert file.read().decode().split() == ["a,b", "+4412,1", "'-1+1,1", "''=x,1", "'x,1", '"",1', ",1"]


def test_what_json_lines_would_drop_is_a_dead_letter(lake):
    with lake.harness() as t:
        t.send({"v": float("nan")}, {"v": {1: "a", "1": "b"}}, {"v": None})
        t.finish()
        assert len(t.dead_letters) == 2
    assert lake.rows() == [{"v": None}]


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("numbers", "arrow_type"),
    [
        ([5, 0.1 + 0.2], "double"),
        ([2**53 + 1, 0.5], "decimal128(38, 18)"),
        ([2**63, Decimal("0.10"), 0.1], "decimal128(38, 18)"),
        ([5, Decimal(1) / 3, 1e-30], "string"),
    ],
)
def test_a_parquet_column_of_numbers_widens_and_rounds_none(lake, numbers, arrow_type, step):
    with lake.harness(format="parquet") as t:
        for number in numbers[::step]:
            t.send({"n": number})
            t.restart()
        t.finish()
        assert t.dead_letters == []
    assert [Decimal(str(row["n"])) for row in lake.rows()] == [Decimal(str(each)) for each in numbers[::step]]
    assert [str(pyarrow.parquet.read_schema(file).types[0]) for file in lake.files().values()] == [arrow_type]


def test_waiting_rows_follow_a_column_that_another_task_has_widened(lake):
    with lake.harness(format="parquet") as one, lake.harness(format="parquet") as other:
        one.send({"n": 2**53 + 1, "tags": None}, {"n": 1, "tags": ["a"]})
        other.send({"n": 0.5, "tags": None}, at="2026-01-02T00:00:00Z")
        other.finish()
        one.advance("5m")
    assert [tuple(row.values()) for row in lake.rows()] == [(2**53 + 1, None), (1, '["a"]'), (0.5, None)]


def test_what_a_declared_parquet_type_would_round_is_a_dead_letter(lake):
    good = {"n": 5.0, "x": Decimal("0.1"), "fee": 0.25}
    bad = [good | each for each in ({"n": 1.5}, {"n": 2**63}, {"x": 2**53 + 1}, {"fee": Decimal(1) / 3})]
    with lake.harness(format="parquet", types={"n": "int", "x": "float", "fee": "decimal"}) as t:
        t.send(*bad, good)
        t.finish()
        assert [letter["content"] for letter in t.dead_letters] == bad
    assert lake.rows() == [{"n": 5, "x": 0.1, "fee": Decimal("0.25")}]


def test_parquet_keeps_values_and_their_types(lake):
    noon = datetime(2026, 1, 1, 12, tzinfo=UTC)
    row = {"s": "é", "n": -(2**63), "x": 0.5, "fee": Decimal("0.10"), "ok": False, "at": noon, "day": date(2026, 1, 2)}
    row |= {"local": noon.replace(tzinfo=None), "data": b"\x00", "nothing": None}
    with lake.harness(format="parquet") as t:
        t.send(row | {"tags": ["a"]})
        t.finish()
    assert lake.rows() == [row | {"tags": '["a"]'}]


def test_parquet_types_stay_from_file_to_file_and_over_fresh_state(lake):
    with lake.harness(format="parquet", types={"fee": "float"}) as t:
        t.send({"n": 1, "x": 0.5, "fee": None})
        t.finish()
    with lake.harness(format="parquet", types={"fee": "float"}) as t:
        t.send({"n": "n/a", "x": 1, "fee": 1}, {"n": None, "x": 2, "fee": 3}, at="2026-01-02T00:00:00Z")
        t.finish()
        [letter] = t.dead_letters
    assert "'n' does not fit its Parquet column of int: it holds a str" in letter["error"]
    schemas = [pyarrow.parquet.read_schema(file) for file in lake.files().values()]
    assert [list(map(str, schema.types)) for schema in schemas] == [["int64", "double", "double"]] * 2


def test_rows_that_do_not_fit_leave_the_rest_of_their_batch(lake, tmp_path):
    with batched(lake.store(format="parquet"), tmp_path, ["n", "late"]) as t:
        t.send(*({"n": n, "late": None} for n in (1, "2", [2], True, 3)))
        t.restart()
        t.send({"n": 4, "late": 0.5})
        t.finish()
        assert [letter["content"]["n"] for letter in t.dead_letters] == ["2", [2], True]
    assert lake.rows() == [{"n": 1, "late": None}, {"n": 3, "late": None}, {"n": 4, "late": 0.5}]


def test_rows_wait_for_a_container_that_is_missing(lake):
    lake.container.delete_container()
    with lake.harness() as t:
        t.send({"n": 1})
        t.advance("6m")
        lake.container.create_container()
        t.advance("2m")
        assert (lake.rows(), t.dead_letters) == ([{"n": 1}], [])


@pytest.mark.parametrize("path", ["../up", "a/../b", "/a", "{0}"])
def test_a_path_stays_inside_its_container(lake, path):
    with pytest.raises(UsageError, match="path"):
        lake.harness(path=path).send({"n": 1})


def test_a_bad_connection_string_is_named_and_not_shown(lake):
    with pytest.raises(UsageError, match="`connection_string` is malformed") as halt:
        lake.harness(connection_string="hunter2").send({"n": 1})
    assert "hunter2" not in str(halt.value)


def test_a_failed_sign_in_is_an_outage(lake, server):
    with lake.harness(connection_string=server.connection_string.replace(ACCOUNT_KEY, "YW55"), format="parquet") as t:
        t.send({"n": 1})
        t.advance("10m")
        assert (t.output(), t.dead_letters) == ([], [])


def test_waiting_rows_keep_their_format_through_a_change_of_options(lake, monkeypatch):
    real_open = BlobSink.open

    def open_as_csv(sink):
        sink.options = sink.options.model_copy(update={"format": "csv"})
        real_open(sink)

    with lake.harness(format="parquet") as t:
        t.send({"n": 1})
        monkeypatch.setattr(BlobSink, "open", open_as_csv)
        t.restart()
        t.send({"n": 2})
        t.finish()
    assert lake.rows() == [{"n": 1}, {"n": "2"}]


def test_rows_that_the_first_release_left_waiting_are_written(lake, monkeypatch):
    def write_as_it_did(sink, rows, real=BlobSink.write):
        real(sink, rows)
        sink.part(("", 0))["ids"] = [row.id for row in rows]

    monkeypatch.setattr(BlobSink, "write", write_as_it_did)
    with lake.harness(partition="none") as old:
        old.send({"n": 1})
        old.finish()
    monkeypatch.undo()
    with lake.harness(partition="none") as new:  # which must give its file the same name
        new.send({"n": 1})
        new.finish()
    assert lake.rows() == [{"n": 1}]


def test_json_lines_are_cut_only_between_rows(lake):
    rows = [{"a": "x"}, {"a": '"},{"a": "y'}, {"a": [{"b": 1}, {"b": 2}]}, {"a": 2**70}]
    with lake.harness() as t:
        for count in range(1, 5):
            t.send(*rows[:count])
        t.finish()
    assert lake.rows() == [row for count in range(1, 5) for row in rows[:count]]
