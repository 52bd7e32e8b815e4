"""The `mongodb` sink on real servers: one alone, and a cluster of two shards."""

import math
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pytest
from bson import Binary, Decimal128
from pymongo import MongoClient
from pymongo.errors import DuplicateKeyError

from boltkit.connectors.mongodb.sink import MongoSink
from boltkit.errors import UsageError
from boltkit.testing import Harness
from boltkit.testing.harness import TaskHalted
from tests.sinks import scenarios

UNAUTHORIZED, NOT_PRIMARY, NOT_REPLICATED = 13, 10107, 64
NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)


@pytest.fixture
def collection(mongod, unique_name):
    with MongoClient(mongod.address, tz_aware=True) as client:
        yield client.test[unique_name]


@pytest.fixture
def sharded(mongos, unique_name):
    def by(field):
        client.admin.command("shardCollection", f"test.{unique_name}", key={field: "hashed"})
        return client.test[unique_name]

    with MongoClient(mongos.address) as client:
        yield by


def sink(server, collection, **options):
    return Harness(MongoSink, options={"url": server.url, "collection": collection.name} | options)


def held(collection):
    return list(collection.find({}, {"_id": False, "boltkit_version": False}))


def store(server, collection, keyed):
    options = {"url": server.url, "collection": collection.name}
    return scenarios.Store("mongodb", options, lambda: held(collection), server.stopped, keyed)


@pytest.mark.parametrize("scenario", scenarios.KEYED_CONTRACT)
def test_it_keeps_the_contract(mongod, collection, tmp_path, scenario):
    target = store(mongod, collection, keyed=False)
    scenario(target._replace(unfit="10**40 + 1", refused_names=r"^\$"), tmp_path)


def test_a_deleted_document_stays_out_of_every_shard(mongos, sharded, tmp_path):
    scenarios.stale_owner_after_a_delete(store(mongos, sharded("k"), True), tmp_path)


@pytest.mark.parametrize(("shard_key", "keyed"), [("n", False), ("k", True), ("_id", True), ("n", True)])
def test_a_sharded_collection_holds_each_row_once(mongos, sharded, tmp_path, shard_key, keyed):
    scenarios.second_owner(store(mongos, sharded(shard_key), keyed), tmp_path)


def test_a_key_has_one_document_as_its_shard_key_changes(mongos, sharded):
    collection = sharded("n")
    with sink(mongos, collection, key="k") as t:
        t.send({"k": 1, "n": 0})
        stored = collection.find_one()
        for n in range(1, 9):  # what a stale owner would insert, which only another shard takes
            with suppress(DuplicateKeyError):
                collection.insert_one(stored | {"n": n, "boltkit_version": n})
        assert len(held(collection)) == 2
        t.send(*({"k": 1, "n": n} for n in range(9)))
        assert (held(collection), t.dead_letters) == ([{"k": 1, "n": 8}], [])


@pytest.mark.parametrize("key", [[], ["k"]])
def test_an_array_in_a_shard_key_is_one_dead_letter(mongos, sharded, key):
    collection = sharded("k")
    with sink(mongos, collection, key=key) as t:
        t.send({"k": [1]}, {"k": 2})
        assert [letter["content"] for letter in t.dead_letters] == [{"k": [1]}]
    assert held(collection) == [{"k": 2}]


@pytest.mark.parametrize("key", [[], ["k"]])
@pytest.mark.parametrize(
    ("kind", "cause"), [({"timeseries": {"timeField": "at"}}, "time series collection"), ({"viewOn": "other"}, "view")]
)
def test_a_collection_that_cannot_hold_each_row_once_halts(mongod, collection, key, kind, cause):
    collection.database.create_collection(collection.name, **kind)
    with sink(mongod, collection, key=key) as t, pytest.raises(TaskHalted, match=cause):
        t.send({"k": 1, "at": NOON})


@pytest.mark.parametrize(("user", "option", "cause"), [("", "&w=2", "'w' > 1"), ("a:b@", "", "Authentication failed")])
def test_a_url_that_cannot_work_halts(mongod, collection, user, option, cause):
    url = mongod.url.replace("//", f"//{user}") + option
    with sink(mongod, collection, url=url) as t, pytest.raises(TaskHalted, match=cause):
        t.send({"n": 1})


def test_each_value_is_stored_or_is_a_dead_letter(mongod, collection):
    same = [math.inf, NOON.replace(microsecond=1_000), b"\xff", {"$a": {"b.c": 2**63 - 1}}]
    other = [(2**63, Decimal128(str(2**63))), (NOON.replace(tzinfo=None), "2026-01-01T12:00:00"), ({NOON}, [NOON])]
    other += [(UUID(int=7), Binary.from_uuid(UUID(int=7))), (date(2026, 2, 3), "2026-02-03")]
    bad = [[NOON.replace(microsecond=1)], Decimal("1." + "1" * 34), {1: 2}]
    with sink(mongod, collection) as t:
        t.send(*({"v": value} for value in [*bad, *same, *(given for given, _ in other)]))
        assert [letter["content"]["v"] for letter in t.dead_letters] == bad
    assert [each["v"] for each in held(collection)] == [*same, *(stored for _, stored in other)]


@pytest.mark.parametrize("key", [[], ["k"]])
def test_a_validator_and_a_unique_index_each_cost_one_row(mongod, collection, key):
    collection.database.create_collection(collection.name, validator={"v": {"$gt": 0}}).create_index("v", unique=True)
    with sink(mongod, collection, key=key) as t:
        t.send(*({"k": k, "v": v} for k, v in enumerate([1, 1, -1, 2])))
        assert [letter["content"]["k"] for letter in t.dead_letters] == [1, 2]
    assert held(collection) == [{"k": 0, "v": 1}, {"k": 3, "v": 2}]


def test_a_write_waits_for_the_journal(mongod, collection):
    collection.database.command("profile", 2)
    with sink(mongod, collection) as t:
        t.send({"n": 1})
    collection.database.command("profile", 0)
    write = collection.database.system.profile.find_one({"command.insert": collection.name})
    assert write["command"]["writeConcern"] == {"w": "majority", "j": True}


@pytest.mark.parametrize(
    "answer",
    [
        {"errorCode": UNAUTHORIZED},
        {"errorCode": NOT_PRIMARY},
        {"writeConcernError": {"code": NOT_REPLICATED, "errmsg": "waiting for replication timed out"}},
    ],
)
def test_what_is_no_rows_fault_waits(mongod, collection, answer):
    failure = {"failCommands": ["insert"], **answer}
    collection.database.client.admin.command("configureFailPoint", "failCommand", mode={"times": 1}, data=failure)
    with sink(mongod, collection) as t:
        t.send({"n": 1})
        assert t.output() == []
        t.advance("1m")
        assert (held(collection), t.dead_letters) == ([{"n": 1}], [])


def test_a_field_that_mongodb_reserves_is_refused():
    with pytest.raises(UsageError, match="cannot have a field called '_id'"):
        Harness(MongoSink, options={"url": "mongodb://127.0.0.1/test", "collection": "c"}).send({"_id": 1})
