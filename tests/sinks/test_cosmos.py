from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from functools import partial

import pytest
from azure.cosmos import ContainerProxy
from azure.cosmos.exceptions import CosmosHttpResponseError
from requests import Response

from boltkit.connectors.azure.cosmos_sink import CosmosSink
from boltkit.errors import UsageError
from boltkit.testing import Harness
from tests.sinks.azure_servers import Cosmos, batched
from tests.sinks.scenarios import KEYED_CONTRACT, Store, flights_by_state, live, spout_of

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)


@pytest.fixture(scope="module")
def server():
    with Cosmos() as server:
        yield server


def store_on(server, path="/id", keyed=True):
    container = server.container(path)
    options = {"connection_string": server.connection_string, "database": "db", "container": container.id}
    stopped = partial(server.stopped_keeping, container)
    return Store("cosmos", options, lambda: list(container.read_all_items()), stopped, keyed)


@pytest.mark.parametrize("scenario", KEYED_CONTRACT)
def test_it_keeps_the_contract(server, tmp_path, scenario):
    scenario(store_on(server, "/k", keyed=False), tmp_path)


def test_flights_land_as_the_oracle_says(server, tmp_path, shared):
    flights_by_state(store_on(server, "/state"), tmp_path, shared)


def test_no_field_is_lost_or_takes_on_a_meaning(server):
    store = store_on(server)
    with Harness(CosmosSink, options=store.options) as t:
        t.send({"id": "a/b#", "id_": 2, "ttl": 1, "_etag": "x", "big": [2**53 + 1], "at": NOON, "fee": Decimal("0.10")})
    expected = {"id_": "a/b#", "id__": 2, "ttl_": 1, "_etag_": "x", "big": ["9007199254740993"], "fee": "0.10"}
    [document] = store.rows()
    assert document == document | expected | {"at": "2026-01-01T12:00:00+00:00"}
    assert "ttl" not in document


def test_rows_beyond_the_services_limits_are_dead_letters(server):
    store = store_on(server, "/k")
    with Harness(CosmosSink, options=store.options) as t:
        t.send(*({"k": k, "text": "x" * n} for k, n in [("a", 3 << 20), ("b" * 2049, 1), ([1], 1), ("d", 1 << 20)]))
        assert sorted(letter["content"]["k"][0] == "a" for letter in t.dead_letters) == [False, False, True]
    assert [row["k"] for row in store.rows()] == ["d"]


@pytest.mark.parametrize("spellings", [(NOON, NOON.astimezone(timezone(timedelta(hours=2)))), (None, None)])
def test_one_key_has_one_partition(server, spellings):
    store = store_on(server, "/k")
    with Harness(CosmosSink, options=store.options | {"key": "k"}) as t:
        for n, k in enumerate(spellings):
            t.send({"k": k, "n": n})
            t.restart()
    assert [row["n"] for row in store.rows()] == [1]


def test_a_container_may_be_partitioned_by_an_undeclared_field(server, tmp_path):
    store = store_on(server, "/shop", keyed=False)._replace(spout=spout_of(["*"]))
    with live(store, tmp_path) as t:
        t.send({"shop": "a"}, {"n": 1})
        assert ({row["shop"] for row in store.rows()}, t.dead_letters) == ({"a", None}, [])


def test_a_container_that_would_split_a_key_is_refused(server):
    with pytest.raises(UsageError, match="partitioned by /n, which is not in `key`"):
        Harness(CosmosSink, options=store_on(server, "/n").options | {"key": "k"}).send({"k": 1, "n": 1})


def test_a_429_waits_as_long_as_it_is_told(server, monkeypatch):
    response = Response()
    response.status_code, response.headers["x-ms-retry-after-ms"] = 429, "30000"

    def throttled(*args, **options):
        raise CosmosHttpResponseError(429, "Request rate is large", response)

    store = store_on(server)
    with Harness(CosmosSink, options=store.options) as t:
        with monkeypatch.context() as patch:
            patch.setattr(ContainerProxy, "create_item", throttled)
            t.send({"n": 1})
        t.advance("29s")
        assert store.rows() == []
        t.advance("2s")
        assert ([row["n"] for row in store.rows()], t.dead_letters) == ([1], [])


def test_a_number_that_json_lacks_is_a_dead_letter(server):
    with Harness(CosmosSink, options=store_on(server).options) as t:
        t.send({"x": [float("nan")]})
        assert ["JSON cannot hold" in letter["error"] for letter in t.dead_letters] == [True]


def test_a_bad_row_is_a_dead_letter_even_if_its_batch_replaces_it(server, tmp_path):
    store = store_on(server, keyed=False)
    with batched(store._replace(options=store.options | {"key": "k"}), tmp_path, ["k", "x"]) as t:
        t.send({"k": 1, "x": "x" * (3 << 20)}, {"k": 1, "x": "small"})
        assert ["Cosmos DB allows" in letter["error"] for letter in t.dead_letters] == [True]
    assert [row["x"] for row in store.rows()] == ["small"]


def test_a_full_partition_costs_only_its_own_rows(server, monkeypatch):
    def full(*args, **options):
        raise CosmosHttpResponseError(403, "Partition key reached maximum size of 20 GB", sub_status=1014)

    monkeypatch.setattr(ContainerProxy, "create_item", full)
    with Harness(CosmosSink, options=store_on(server).options) as t:
        t.send({"n": 1})
        assert ["maximum size" in letter["error"] for letter in t.dead_letters] == [True]
