"""The `elasticsearch` sink on OpenSearch and on Elasticsearch, read back with OpenSearch's own client."""

import pytest
from opensearchpy import OpenSearch

from boltkit.connectors.search.elasticsearch import ElasticsearchSink
from boltkit.errors import UsageError
from boltkit.testing import Harness
from boltkit.testing.harness import TaskHalted
from tests.sinks import scenarios

_TEXTS = {"use": "map", "inputs": ["s"], "with": {"set": {"text": "format('x', str(n * 1_000_000))"}}}


class Index:
    def __init__(self, server, name):
        self.client, self.name = OpenSearch(server.url, timeout=120), name
        self.store = scenarios.Store("elasticsearch", {"url": server.url, "index": name}, self.rows, server.stopped)

    def hits(self, pattern=""):
        self.client.indices.refresh(index=self.name + pattern)
        return self.client.search(index=self.name + pattern, size=10_000)["hits"]["hits"]

    def rows(self):
        return [hit["_source"] for hit in self.hits()]

    def sink(self, **options):
        return Harness(
            ElasticsearchSink, options=self.store.options | options, start="2026-01-31T23:00:00Z", allow_errors=True
        )


@pytest.fixture(params=["opensearch_server", "elasticsearch_server"])
def index(request, unique_name):
    index = Index(request.getfixturevalue(request.param), unique_name)
    yield index
    index.client.indices.delete(index=f"*{unique_name}*")


@pytest.mark.parametrize("scenario", scenarios.KEYED_CONTRACT)
def test_it_keeps_the_contract(index, tmp_path, scenario):
    scenario(index.store._replace(unfit="'many'", refused_names=r"^\."), tmp_path)


def test_a_delete_outlasts_the_servers_own_memory_of_it(index, tmp_path):
    index.client.indices.create(index=index.name, body={"settings": {"gc_deletes": "0s"}})
    scenarios.stale_owner_after_a_delete(index.store, tmp_path)


def test_a_documents_id_is_its_key(index):
    with index.sink(key=["shop", "n"]) as t:
        t.send(*({"shop": shop, "n": 1.0} for shop in ["a:b", "x" * 600, None]))
    first, *hashes = sorted((hit["_id"] for hit in index.hits()), key=len)
    assert (first, list(map(len, hashes))) == ("a%3Ab:1", [32, 32])


def test_an_index_can_be_named_by_the_date(index):
    with index.sink(index=index.name + "-{%Y.%m}") as t:
        t.send({"n": 1})
        t.advance("2h")
        t.send({"n": 2})
    found = {hit["_source"]["n"]: hit["_index"].removeprefix(index.name) for hit in index.hits("-*")}
    assert found == {1: "-2026.01", 2: "-2026.02"}


def test_a_request_that_is_too_large_is_split(index, tmp_path):
    with scenarios.live(index.store._replace(spout=scenarios.spout_of(["k", "n"])), tmp_path, big=_TEXTS) as t:
        t.send(*({"k": k, "n": n} for k, n in enumerate([3, 3, 6, 1])))
        assert [letter["content"]["k"] for letter in t.dead_letters] == [2]
    assert sorted(row["k"] for row in index.rows()) == [0, 1, 3]


def test_a_blocked_index_is_waited_for(index):
    index.client.indices.create(index=index.name, body={"settings": {"blocks.write": True}})
    with index.sink() as t:
        t.send({"n": 1})
        index.client.indices.put_settings(index=index.name, body={"blocks.write": False})
        t.advance("1m")
        assert (index.rows(), t.dead_letters) == ([{"n": 1}], [])


def test_a_refused_value_is_not_taken_for_the_servers_own_words(index):
    with index.sink() as t:
        t.send({"n": 1}, {"n": "index_closed"}, {"n": "no write index"})
        assert (index.rows(), len(t.dead_letters)) == ([{"n": 1}], 2)


def test_a_data_stream_halts_and_so_does_a_bad_name(index):
    template = {"index_patterns": [f"stream-{index.name}"], "data_stream": {}}
    index.client.indices.put_index_template(name=index.name, body=template)
    for name in (f"stream-{index.name}", "Upper Case"):
        with index.sink(index=name) as t, pytest.raises(TaskHalted, match="Name an ordinary index"):
            t.send({"@timestamp": 0})
    index.client.indices.delete_data_stream(name="*", ignore=405)  # Elastic's small distribution lacks this call


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"index": "a-{date}", "key": "n"}, "cannot have a date"), ({"index": "a-{%d}"}, "needs a year")],
)
def test_a_date_that_cannot_work_is_refused(options, cause):
    with pytest.raises(UsageError, match=cause):
        Harness(ElasticsearchSink, options={"url": "http://127.0.0.1"} | options).send({"n": 1})
