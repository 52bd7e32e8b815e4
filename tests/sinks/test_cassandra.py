"""The `cassandra` sink and lookup, on a real server."""

from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pytest

from boltkit.connectors.cassandra.sink import CassandraSink
from boltkit.errors import UsageError
from boltkit.testing import Harness
from boltkit.testing.harness import TaskHalted
from tests.sinks import lookups, scenarios
from tests.sinks.scenarios import KEYED_CONTRACT, hostile_undeclared_names

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)


class Table:
    def __init__(self, server, name):
        self._server, self.name = server, name
        self.store = scenarios.Store("cassandra", {"url": server.url, "table": name}, self.rows, server.stopped)

    def cql(self, statement):
        session = self._server.connect()
        with session.cluster:
            return list(session.execute(statement))

    def create(self, columns):
        self.cql(f"create table {self.name} ({columns})")

    def rows(self):
        return self.cql(f"select * from {self.name}")

    def sink(self, **options):
        return Harness(CassandraSink, options=self.store.options | options, allow_errors=True)


@pytest.fixture
def table(cassandra_server, unique_name):
    return Table(cassandra_server, unique_name)


# It takes only declared fields.
@pytest.mark.parametrize("scenario", [each for each in KEYED_CONTRACT if each is not hostile_undeclared_names])
def test_it_keeps_the_contract(table, tmp_path, scenario, request):
    name = request.node.callspec.id
    kind = "text" if "hostile_values" in name else "int"
    hostile = "".join(
        '"{}" int, '.format(each.replace('"', '""')) for each in scenarios.HOSTILE if "hostile_names" in name
    )
    key = "k" if "key" in name or "delete" in name else "k, boltkit_id"
    table.create(f"k {kind}, n {kind}, boltkit_id text, {hostile} primary key ({key})")
    scenario(table.store._replace(unfit="n + 0.5"), tmp_path)


@pytest.mark.parametrize("scenario", lookups.LOOKUPS)
def test_lookup(table, tmp_path, scenario):
    columns = "n bigint, x double, fee decimal, ok boolean, at timestamp, data blob, note text"
    table.create(f"k text, part int, {columns}, primary key (k, part)")
    scenario(table.store, table.name, tmp_path)


def test_each_value_is_stored_or_is_a_dead_letter(table):
    cases = {  # a type, what fits it, how that is read back, and what does not fit
        "int": (-(2**31), -(2**31), [2**31, 5.5, "5"]),
        "bigint": (5.0, 5, [float("nan"), 2**63]),
        "float": (0.5, 0.5, [0.123456789]),
        "double": (3, 3.0, [2**53 + 1]),
        "decimal": (0.1, Decimal("0.1"), ["a"]),
        "boolean": (True, True, [5]),
        "timestamp": (NOON, NOON.replace(tzinfo=None), [NOON.replace(microsecond=1), NOON.replace(tzinfo=None), 5]),
        "date": (date(2026, 2, 3), date(2026, 2, 3), [NOON]),
        "uuid": (UUID(int=7), UUID(int=7), ["7"]),
        "text": ({"a": 1}, '{"a":1}', [[float("nan")]]),
        "set<int>": ([2, 1], {1, 2}, [[0.5]]),
        "map<text, double>": ({"a": 0.5}, {"a": 0.5}, [{"a": "b"}]),
        "frozen<list<int>>": ([2, 1], [2, 1], [[2**31]]),
    }
    names = {kind: f"Column{at}" for at, kind in enumerate(cases)}  # CQL puts these in lower case
    table.create(f"k text primary key, {', '.join(f'{name} {kind}' for kind, name in names.items())}")
    good = {"k": "good"} | {names[kind]: case[0] for kind, case in cases.items()}
    bad = [good | {"k": "bad", names[kind]: value} for kind, case in cases.items() for value in case[2]]
    bad += [good | {"k": k} for k in (None, "", "x" * 70_000)]
    with table.sink(key="k") as t:
        t.send(good, *bad)
        assert len(t.dead_letters) == len(bad)
    assert table.rows() == [{"k": "good"} | {names[kind].lower(): case[1] for kind, case in cases.items()}]


@pytest.mark.parametrize(
    ("columns", "key", "cause"),
    [
        (None, "k", "has no table"),
        ("k int primary key", "k", "has no column 'n'"),
        ("k int primary key, n int", [], r"Set `key: \[k\]`"),
        ("k int, n int, primary key (k, n)", "k", "must name just those fields"),
        ("k int primary key, n list<int>", "k", "Make it frozen<list<int>>"),
    ],
)
def test_a_table_that_cannot_hold_each_row_once_halts(table, columns, key, cause):
    if columns:
        table.create(columns)
    with table.sink(key=key) as t, pytest.raises(TaskHalted, match=cause):
        t.send({"k": 1, "n": 1})


@pytest.mark.parametrize("url", ["127.0.0.1", "cassandra://127.0.0.1", "cassandra://127.0.0.1:x/k"])
def test_a_bad_url_is_explained(url):
    with pytest.raises((UsageError, TaskHalted), match="`url` must be like"):
        Harness(CassandraSink, options={"url": url, "table": "t"}).send({"n": 1})
