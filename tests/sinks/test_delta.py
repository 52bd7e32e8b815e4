import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import partial
from types import SimpleNamespace

import pyarrow as pa
import pytest
from azure.core.credentials import AccessToken
from azure.storage.blob import ContainerClient
from deltalake import DeltaTable, QueryBuilder, write_deltalake

from boltkit.connectors.delta import location, table
from boltkit.connectors.delta.sink import DeltaOptions, DeltaSink
from boltkit.testing import Harness
from boltkit.testing.harness import TaskHalted
from tests.sinks import scenarios
from tests.sinks.azure_servers import Storage, batched
from tests.sinks.scenarios import Store

START = "2026-01-01T00:00:00Z"


def read(uri, **options):
    if not DeltaTable.is_deltatable(str(uri), options):
        return []
    found = QueryBuilder().register("t", DeltaTable(uri, storage_options=options)).execute("SELECT * FROM t")
    return pa.table(found.read_all()).to_pylist()


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / "table"

    def rows(*columns):
        return sorted(([row[name] for name in columns] for row in read(path)), key=repr)

    def harness(start=START, **options):
        return Harness(DeltaSink, options={"table": str(path), **options}, start=start, allow_errors=True)

    store = Store("delta", {"table": str(path)}, lambda: read(path), None)
    return SimpleNamespace(path=path, rows=rows, harness=harness, store=store)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Storage("blob", tmp_path_factory.mktemp("blobs")) as server:
        yield server


@pytest.fixture
def lake(server, unique_name, monkeypatch):
    with ContainerClient.from_connection_string(server.connection_string, unique_name) as container:
        container.create_container()
    url = f"abfss://{unique_name}@devstoreaccount1.dfs.core.windows.net/gold/t"
    monkeypatch.setenv("AZURITE_BLOB_STORAGE_URL", f"http://127.0.0.1:{server.port}")
    rows = partial(read, url, use_emulator="true")
    options = {"table": url, "connection_string": server.connection_string}
    return Store("delta", options, rows, server.stopped, unfit="'n/a'")


@pytest.mark.server
@pytest.mark.parametrize("scenario", scenarios.KEYED_CONTRACT)
def test_it_keeps_the_contract_in_a_data_lake(lake, tmp_path, scenario):
    scenario(lake, tmp_path)


def test_a_row_with_too_many_undeclared_fields_is_refused(folder, tmp_path):
    scenarios.too_many_columns(folder.store, tmp_path)


def test_a_column_whose_type_is_named_keeps_its_place_among_undeclared_fields(folder, tmp_path):
    store = folder.store._replace(spout=scenarios.spout_of({"a": "any", "b": "any", "*": "any"}))
    with scenarios.live(store._replace(options=store.options | {"types": {"a": "int"}}), tmp_path) as t:
        t.send({"a": None, "b": 1, "c": 2})
    assert list(read(folder.path)[0]) == ["a", "b", "c"]


def test_fields_that_are_only_null_do_not_count_as_columns(folder, tmp_path):
    with scenarios.live(folder.store._replace(spout=scenarios.spout_of(["*"])), tmp_path) as t:
        t.send(*({"k": k} | dict.fromkeys(f"c{at}" for at in range(1_001)) for k in range(2)))
    assert sorted(read(folder.path), key=repr) == [{"k": 0}, {"k": 1}]


@pytest.mark.server
def test_a_kill_in_the_very_first_write_repeats_no_row(folder, tmp_path):
    scenarios.killed_mid_write(folder.store._replace(records=scenarios.RECORDS[61:]), tmp_path)


def test_a_row_that_came_with_its_delete_is_not_brought_back(folder, tmp_path):
    store = scenarios.with_deletes(folder.store)
    with scenarios.live(store, tmp_path) as owner, scenarios.live(store, tmp_path) as stale:
        owner.send({"k": 1, "n": 1}, {"k": 1, "_deleted": True})
        stale.send({"k": 1, "n": 1})
    assert folder.rows("k") == []


def test_a_task_with_other_state_is_not_held_back_by_this_ones_note(folder, monkeypatch):
    with folder.harness(start="2026-02-01T00:00:00Z") as ahead, folder.harness() as behind:
        ahead.send({"n": 1})
        monkeypatch.setattr(DeltaSink, "incarnation", "other")
        behind.send({"n": 2})
    assert folder.rows("n") == [[1], [2]]


@pytest.mark.parametrize("key", [[], ["n"]])
def test_owners_that_race_write_each_row_once(folder, key):
    def own(t):
        with t:
            for n in range(6):
                t.send({"n": n})
            t.advance("10m")
            return t.dead_letters

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(own, [folder.harness(key=key) for _ in range(3)])) == [[]] * 3
    assert folder.rows("n") == [[n] for n in range(6)]


def test_values_keep_their_types_and_a_field_gets_its_column_with_its_first_value(folder):
    noon = datetime(2026, 1, 1, 12, tzinfo=UTC)
    row = {"s": "é", "n": -(2**63), "x": 0.5, "fee": Decimal("0.10"), "ok": False, "at": noon, "day": date(2026, 1, 2)}
    row |= {"local": noon.replace(tzinfo=None), "data": b"\x00"}
    first = dict.fromkeys([*row, "tags"]) | {"s": "a", "x": 1}
    with folder.harness(types={"x": "float"}) as t:
        for each in (first, row | {"tags": ["a"]}, row | {"n": 1.5, "tags": None}):
            t.send(each)
        [letter] = t.dead_letters
    assert "'n' does not fit its column of int64" in letter["error"]
    assert sorted(read(folder.path), key=lambda each: each["s"]) == [first, row | {"tags": '["a"]'}]


def test_a_table_of_ones_own_is_merged_into_and_changes_no_value(folder):
    place = pa.struct([("city", pa.string()), ("floors", pa.list_(pa.int16()))])
    schema = pa.schema([pa.field("ID", pa.int32(), False), ("fee", pa.decimal128(6, 2)), ("x", pa.float32())])
    schema = schema.append(pa.field("place", place)).append(pa.field("theirs", pa.string()))
    write_deltalake(folder.path, pa.Table.from_pylist([{"ID": 1, "theirs": "kept"}], schema))
    good = {"id": 1, "fee": 1.25, "x": 0.1, "place": {"floors": [2]}}
    faults = [{"id": None}, {"id": 2**31}, {"fee": 1.005}, {"x": 0.123456789}, {"place": {"zip": 1}}]
    bad = [good | each for each in [*faults, {"place": {"floors": [1.5]}}]]
    with folder.harness(key="id") as t:
        t.send(good, *bad)
        assert [letter["content"] for letter in t.dead_letters] == bad
    assert folder.rows("ID", "fee", "place", "theirs") == [[1, Decimal("1.25"), {"city": None, "floors": [2]}, "kept"]]


def test_a_broken_constraint_is_a_dead_letter_for_every_owner(folder, tmp_path):
    DeltaTable.create(folder.path, pa.schema([("n", pa.int64())])).alter.add_constraint({"positive": "n > 0"})
    for _ in range(2):
        with batched(folder.store, tmp_path, ["n"], start=START, allow_errors=True) as t:
            t.send({"n": 1}, {"n": -1}, {"n": 2})
            assert [letter["content"] for letter in t.dead_letters] == [{"n": -1}]
    assert folder.rows("n") == [[1], [2]]


def test_partitions_keep_their_text_and_null_is_a_key(folder):
    texts = ["../up", "a=b%20", None, "é"]
    with folder.harness(key="k", partition_by="k") as t:
        t.send(*({"k": k, "n": n} for n in (1, 2) for k in texts), {"k": "", "n": 3}, {"k": "é" * 50, "n": 3})
        assert len(t.dead_letters) == 2
    assert folder.rows("k", "n") == sorted(([k, 2] for k in texts), key=repr)


def test_small_files_are_joined(folder, monkeypatch):
    monkeypatch.setattr(table, "_COMPACT_EVERY", 5)
    with folder.harness() as t:
        for n in range(5):
            t.send({"n": n})
    assert (folder.rows("n"), len(DeltaTable(folder.path).file_uris())) == ([[n] for n in range(5)], 2)


def test_a_table_that_takes_no_merge_halts_the_task(folder):
    write_deltalake(folder.path, pa.table({"k": [1]}), configuration={"delta.appendOnly": "true"})
    with pytest.raises(TaskHalted, match=r"(?i)append.only"):
        folder.harness(key="k").send({"k": 1})


@pytest.mark.parametrize(
    "url", ["abfss://gold@acme.dfs.core.windows.net/a/b", "https://acme.blob.core.windows.net/gold/a/b/"]
)
def test_a_url_asks_for_its_role_and_a_token_is_renewed_in_time(url, monkeypatch):
    tokens = iter([AccessToken("old", int(time.time()) + 60), AccessToken("new", int(time.time()) + 3600)])
    monkeypatch.setattr(location, "credential", lambda: SimpleNamespace(get_token=lambda scope: next(tokens)))
    [access], storage = DeltaOptions(table=url).access(), location.Storage(DeltaOptions(table=url))
    assert (access.account, access.name, storage.uri) == ("acme", "gold", "abfss://gold@acme.dfs.core.windows.net/a/b")
    assert [storage.options()["bearer_token"] for _ in range(3)] == ["old", "new", "new"]


@pytest.mark.parametrize("place", ["s3://bucket/t", "abfss://c@acme.dfs.core.windows.net.example.com/t", "a%20b"])
def test_other_places_are_refused(place):
    with pytest.raises(ValueError, match="table"):
        DeltaOptions(table=place)


def test_a_folder_is_refused_in_azure(folder, monkeypatch):
    monkeypatch.setenv("WEBSITE_INSTANCE_ID", "1")
    with pytest.raises(TaskHalted, match="loses its disk"):
        folder.harness().send({"n": 1})


def test_keys_that_a_column_of_text_takes_for_one_are_one_row(folder):
    with folder.harness(key="k", types={"k": "str"}) as t:
        t.send({"k": 1, "n": 1}, {"k": "1", "n": 2})
    assert folder.rows("k", "n") == [["1", 2]]
