"""The contract that every sink keeps. A sink joins it with a `Store` and one test:

    @pytest.mark.parametrize("scenario", scenarios.CONTRACT)
    def test_it_keeps_the_contract(store, scenario, tmp_path):
        scenario(store, tmp_path)

A sink that keeps the newest row of each key, and takes deletes, uses `KEYED_CONTRACT` instead.
"""

import csv
import json
import re
import signal
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing
from typing import NamedTuple

import pytest

from boltkit.connectors import SINKS
from boltkit.errors import UsageError
from boltkit.testing import Harness
from boltkit.testing.harness import TaskHalted
from tests.cli import Project

RECORDS = [{"k": n % 50, "n": n} for n in range(120)]
SPOUT = {"use": "eventhub", "with": {"hub": "h", "format": "json", "fields": {"k": "int", "n": "int"}}}
# Of 50 keys, some are deleted for good, some twice, and some before they were ever written.
CHANGES = [{"k": n % 50, "_deleted": True} if n % 7 < 2 and n > 39 else each for n, each in enumerate(RECORDS)]
FEED = SPOUT | {"updates": {"key": "k"}}
FEED["with"] = SPOUT["with"] | {"fields": {"k": "int", "n": "int?", "_deleted": "bool?"}}
HOSTILE = [
    "'; drop table t; --",
    '"} or {"1": 1',
    "a`b\\",
    "%s %(k)s :k ? {k}",
    "$ne",
    "a.b",
    "../a/*#&=+",
    "<a>&amp;]]>",
    "a\r\nFLUSHALL\r\n",
    " é\u202e ",
]
TAKEN = ["id", "_id", "boltkit_id", "boltkit_version", "PartitionKey", "Timestamp", "_version_", "_ts", "_etag"]
DYING = """
    import os
    import signal
    from pathlib import Path

    from {module} import {name} as Real

    class Dying(Real):
        batch_size = 40

        def write(self, rows):
            died = Path(__file__).with_name("died")
            if any(row.values.get("n", 0) > 60 for row in rows) and not died.exists():
                super().write(rows[: len(rows) // 2 + 1])
                died.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            super().write(rows)
"""


class Store(NamedTuple):
    """An empty table, container or folder."""

    use: str
    options: dict
    rows: Callable[[], list[dict]]  # all that it holds, read without boltkit; further columns are ignored
    stopped: Callable[[], AbstractContextManager]  # the server is down inside, and back on the same port after
    keyed: bool = False  # the scenario adds `key`
    records: list[dict] = RECORDS
    spout: dict = SPOUT
    unfit: str = "float('nan')"  # an expression whose value it cannot store among whole numbers
    refused_names: str = "(?!)"  # a pattern that is found in the field names that it cannot store

    def sink(self, source, key):
        return {"use": self.use, "inputs": [source], "with": self.options | ({"key": key} if self.keyed else {})}


def without_repeats(messages):
    """The `rows` of a sink that sends at least once, from pairs of a tuple's id and its values."""
    first = {}
    for name, values in messages:
        assert first.setdefault(name, values) == values
    return list(first.values())


def write_topology(folder, spout, **bolts):
    path = folder / "topology.yaml"
    path.write_text(json.dumps({"name": "t", "spouts": {"s": spout}, "bolts": bolts}, ensure_ascii=False), "utf-8")
    return path


def live(store, folder, **bolts):
    """The sink reads the last of the bolts, or else the spout."""
    path = write_topology(folder, store.spout, **bolts, save=store.sink(["s", *bolts][-1], ["k"]))
    return Harness(path, live=["save"], start="2026-01-01T00:00:00Z", allow_errors=True)


def spout_of(fields):
    return SPOUT | {"with": SPOUT["with"] | {"fields": fields}}


def assert_exact(store):
    latest = {record["k"]: record for record in store.records}.values() if store.keyed else store.records
    expected, rows = [record for record in latest if not record.get("_deleted")], store.rows()
    assert [row for row in rows if "_deleted" in row] == []
    assert sorted((row["k"], row["n"]) for row in rows) == sorted((row["k"], row["n"]) for row in expected)


def killed_mid_write(store, folder):
    module, name = SINKS[store.use].split(":")
    with closing(Project(folder)) as project:
        project.write("bolts.py", DYING.format(module=module, name=name))
        project.write("in.jsonl", "".join(json.dumps(record) + "\n" for record in store.records))
        write_topology(project.folder, store.spout, save=store.sink("s", ["k"]) | {"use": "bolts:Dying"})
        command = "run topology.yaml --input s=in.jsonl --state state --live save"
        first = project.start(command)
        assert first.process.wait(120) in (0, -signal.SIGKILL), first.stderr  # 0 if it replaced its own worker
        assert (project / "died").exists()
        assert store.rows()
        project.run(command)
    assert_exact(store)


def second_owner(store, folder):
    """Harnesses with one clock and one input have the same log, as the owners of a task do."""
    thirds = RECORDS[:40], RECORDS[40:80], RECORDS[80:]
    with live(store, folder) as owner, live(store, folder) as rival, live(store, folder) as stale:
        owner.send(*thirds[0])
        rival.send(*thirds[0])
        rival.send(*thirds[1])
        rival.finish()
        owner.send(*thirds[1])
        owner.send(*thirds[2])
        owner.finish()
        stale.send(*thirds[0])
        stale.finish()
        assert owner.dead_letters + rival.dead_letters + stale.dead_letters == []
    assert_exact(store)


def server_restart(store, folder):
    with live(store, folder) as t:
        t.send(*store.records[:60])
        with store.stopped():
            t.send(*store.records[60:])
        t.advance("2m")
        t.finish()
        assert t.dead_letters == []
    assert_exact(store)


def outage_at_the_start(store, folder):
    with ExitStack() as running:
        with store.stopped():
            t = running.enter_context(live(store, folder))
            t.send(*store.records)
        t.advance("2m")
        t.finish()
        assert t.dead_letters == []
    assert_exact(store)


def refused_row(store, folder):
    """With a key, the first is replaced within its batch, and the second must not hide its key's earlier row."""
    spoil = {"use": "map", "inputs": ["s"], "with": {"set": {"n": f"{store.unfit} if n in (13, 117) else n"}}}
    with live(store, folder, spoil=spoil) as t:
        t.send(*RECORDS)
        t.finish()
        assert sorted(letter["content"]["k"] for letter in t.dead_letters) == [13, 17]
    assert_exact(store._replace(records=[each for each in RECORDS if each["n"] not in (13, 117)]))


def hostile_values(store, folder):
    """Only a NUL may be refused."""
    records = [{"k": text, "n": text} for text in [*HOSTILE, "a\x00b", "A.B", "\U0001f600"]]
    store = store._replace(spout=spout_of({"k": "str", "n": "str"}))
    with live(store, folder) as t:
        t.send(*records)
        t.finish()
        refused = [letter["content"] for letter in t.dead_letters]
    assert refused in ([], [{"k": "a\x00b", "n": "a\x00b"}])
    assert_exact(store._replace(records=[each for each in records if each not in refused]))


def hostile_names(store, folder):
    def write(names):
        named = {"use": "map", "inputs": ["s"], "with": {"set": dict.fromkeys(names, "n")}}
        with live(store, folder, named=named) as t:
            t.send({"k": 1, "n": 7})
            t.finish()
            assert t.dead_letters == []

    refused = [name for name in HOSTILE if re.search(store.refused_names, name)]
    for name in refused:
        with pytest.raises((UsageError, TaskHalted)):
            write([name])
    write(names := [name for name in HOSTILE if name not in refused])
    [row] = store.rows()
    assert {name: row.get(name) for name in names} == dict.fromkeys(names, 7)


def hostile_undeclared_names(store, folder):
    """They come from the data, so each is stored or costs its own row, and none stops the rows around it."""
    names = [*HOSTILE, *TAKEN, "", "a\0b", "\ud800", "x" * 10_000]
    records = [*({"k": k, "n": k, name: 777} for k, name in enumerate(names)), {"k": 999, "n": 777}]
    with live(store._replace(spout=spout_of({"k": "int", "n": "int", "*": "any"})), folder) as t:
        t.send(*records)
        t.finish()
        refused = {letter["content"]["k"] for letter in t.dead_letters}
    assert 999 not in refused
    assert_exact(store._replace(records=[each for each in records if each["k"] not in refused]))
    assert [names[row["k"]] for row in store.rows() if 777 not in row.values()] == []


def too_many_columns(store, folder):
    """For a sink that adds columns."""
    records = [{"k": k, "n": k} | {f"c{k}_{at}": 1 for at in range(1_001 * (k % 2))} for k in range(5)]
    with live(store._replace(spout=spout_of(["*"])), folder) as t:
        t.send(*records)
        t.finish()
        assert ["over 1,000 columns" in letter["error"] for letter in t.dead_letters] == [True, True]
    assert_exact(store._replace(records=records[::2]))


def keyed(scenario):
    def with_a_key(store, folder):
        scenario(store._replace(keyed=True), folder)

    return pytest.param(with_a_key, id=f"{scenario.__name__}_with_a_key")


SCENARIOS = [killed_mid_write, second_owner, server_restart]
CONTRACT = [*SCENARIOS, outage_at_the_start, refused_row, hostile_values, hostile_names, hostile_undeclared_names]


def with_deletes(store):
    """A keyed store's scenarios, on a change feed that deletes some keys, and brings some of those back."""
    return store._replace(keyed=True, records=CHANGES, spout=FEED)


def stale_owner_after_a_delete(store, folder):
    """The old owner's rows are older than the deletes, and must not come back."""
    store = with_deletes(store)
    with live(store, folder) as owner, live(store, folder) as stale:
        owner.send(*CHANGES[:40])
        owner.send(*CHANGES[40:])
        stale.send(*CHANGES[:40])
        owner.advance("130m")  # past any sweep of tombstones, with time to try it again
        assert owner.dead_letters + stale.dead_letters == []
        assert_exact(store)


def killed_mid_delete(store, folder):
    killed_mid_write(with_deletes(store), folder)


def server_restart_amid_deletes(store, folder):
    server_restart(with_deletes(store), folder)


DELETE_SCENARIOS = [stale_owner_after_a_delete, killed_mid_delete, server_restart_amid_deletes]
KEYED_CONTRACT = [
    *DELETE_SCENARIOS,
    *map(keyed, [second_owner, refused_row, hostile_values]),
    second_owner,
    outage_at_the_start,
    refused_row,
    hostile_names,
    hostile_undeclared_names,
]


def flights_by_state(store, folder, shared):
    """Real flights, joined with their airports and summed by state, against the same sums in plain Python."""
    flights, airports = shared / "data" / "flights-20k.json", shared / "data" / "airports.csv"
    fields = {"origin": "str", "delay": "int"}
    times = {"event_time": "date", "time_format": "%Y/%m/%d %H:%M", "timezone": "UTC"}
    spout = {"use": "eventhub", "with": {"hub": "h", "format": "json", "fields": fields, **times}}
    lookup = {"table": "airports.csv", "by": {"origin": "iata"}, "add": {"state": "str"}}
    sums = {"by": ["state"], "window": {"tumbling": "30d"}, "compute": {"n": "count()", "delay": "sum(delay)"}}
    with closing(Project(folder)) as project:
        (project / "airports.csv").write_bytes(airports.read_bytes())
        write_topology(
            project.folder,
            spout,
            named={"use": "lookup", "inputs": ["s"], "with": lookup},
            sums={"use": "aggregate", "inputs": ["named"], "with": sums},
            save=store.sink("sums", ["state", "window_start"]) | {"parallelism": 2},
        )
        project.run("run topology.yaml --live save --input", f"s={flights}")
    with airports.open(encoding="utf-8", newline="") as file:
        state_of = {row["iata"]: row["state"] for row in csv.DictReader(file)}
    delays = defaultdict(list)
    for flight in json.loads(flights.read_bytes()):
        # The days on which 30-day windows from the epoch begin.
        start = max(day for day in ("2000/12/19", "2001/01/18", "2001/02/17", "2001/03/19") if day <= flight["date"])
        delays[state_of[flight["origin"]], start.replace("/", "-")].append(flight["delay"])
    found = [(row["state"], str(row["window_start"])[:10], row["n"], row["delay"]) for row in store.rows()]
    assert sorted(found) == sorted((*group, len(each), sum(each)) for group, each in delays.items())
