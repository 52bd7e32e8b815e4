"""The `solr` sink on a real Solr, read back with pysolr."""

from datetime import UTC, date, datetime, timedelta, timezone

import pysolr
import pytest

from boltkit.connectors.search.solr import SolrSink
from boltkit.errors import UsageError
from boltkit.testing import Harness
from boltkit.testing.harness import TaskHalted
from tests.sinks import scenarios

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)


class Core:
    def __init__(self, server, name):
        self._server, self._name = server, name
        self.client = pysolr.Solr(f"{server.url}/{name}", timeout=120)
        self.store = scenarios.Store("solr", {"url": server.url, "collection": name}, self.rows, server.stopped)

    def create(self, fields, suffix=""):
        self._server.create(self._name + suffix, fields)

    def rows(self):
        self.client.commit()
        return list(self.client.search("*:*", rows=10_000))

    def sink(self, **options):
        return Harness(SolrSink, options=self.store.options | options, allow_errors=True)


@pytest.fixture
def core(solr_server, unique_name):
    yield Core(solr_server, unique_name)
    for name in (unique_name, f"{unique_name}_boltkit_deleted"):  # or each restart would load them
        pysolr.requests.get(f"{solr_server.url}/admin/cores?action=UNLOAD&core={name}", timeout=120)


@pytest.mark.parametrize("scenario", scenarios.KEYED_CONTRACT)
def test_it_keeps_the_contract(core, tmp_path, scenario, request):
    core.create({"*": "str" if "hostile_values" in request.node.name else "long", "*_l": "long"})
    core.create({"*_l": "long"}, "_boltkit_deleted")
    # Solr never sees a row that is older than its document, so with a key the sink itself must be the one to refuse.
    unfit = "float('nan')" if "with_a_key" in request.node.name else "'many'"
    scenario(core.store._replace(unfit=unfit, refused_names=r"[^\w.-]"), tmp_path)


def test_no_value_is_cut_or_becomes_a_command(core):
    core.create({"small": "int", "x": "double", "at": "time", "tags": "strs", "text": "str", "*_l": "long"})
    good = [
        ({"small": 5.0}, 5),
        ({"x": 1e-7}, 1e-7),
        ({"x": 2.5e300}, 2.5e300),
        ({"big_l": 2**63 - 1}, 2**63 - 1),
        ({"at": NOON.astimezone(timezone(timedelta(hours=2)))}, "2026-01-01T12:00:00Z"),
        ({"at": date(2026, 2, 3)}, "2026-02-03T00:00:00Z"),
        ({"tags": ["a", {"set": "b"}]}, ["a", '{"set":"b"}']),
        ({"text": {"set": None}}, '{"set":null}'),
    ]
    bad = [{"small": 5.5}, {"small": 2**31}, {"big_l": 2**63}, {"x": float("inf")}, {"at": NOON.replace(microsecond=1)}]
    blank = dict.fromkeys(["small", "x", "at", "tags", "text", "big_l"])
    with core.sink(key="id") as t:
        t.send(*(blank | each | {"id": f"${{{at}}},"} for at, each in enumerate([*(given for given, _ in good), *bad])))
        assert len(t.dead_letters) == len(bad)
    stored = {row["id"]: row for row in core.rows()}
    assert [stored.pop(f"${{{at}}},")[next(iter(given))] for at, (given, _) in enumerate(good)] == [
        each for _, each in good
    ]
    assert stored == {}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [({"*_l": "long"}, "unknown field 'n'"), ({"n": "long", "*": "ignored"}, "does not keep 'boltkit_version_l'")],
)
def test_a_schema_that_does_not_fit_halts(core, fields, cause):
    core.create(fields)
    with core.sink(key="n") as t, pytest.raises(TaskHalted, match=cause):
        t.send({"n": 1})


def test_an_undeclared_field_that_the_schema_lacks_costs_only_its_row(core, tmp_path):
    core.create({"n": "long"})
    with scenarios.live(core.store._replace(spout=scenarios.spout_of(["*"])), tmp_path) as t:
        t.send({"n": 1, "stray": 1}, {"n": "unknown field 'n'"}, {"n": 2})
        assert ([row["n"] for row in core.rows()], len(t.dead_letters)) == ([2], 2)


def test_a_missing_collection_is_waited_for(core):
    with core.sink() as t:
        t.send({"n": 1})
        core.create({"n": "long"})
        t.advance("1m")
        assert ([row["n"] for row in core.rows()], t.dead_letters) == ([1], [])


def test_a_field_called_id_must_be_the_key():
    with pytest.raises(UsageError, match="'id', unless that is the `key`"):
        Harness(SolrSink, options={"url": "http://127.0.0.1", "collection": "c"}).send({"id": 1})
