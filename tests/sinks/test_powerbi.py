"""On a stand-in that is written from the documentation of Power BI's REST API and of its limits."""

import json
from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID

import pytest

from boltkit.connectors.azure.powerbi_sink import PowerBiSink
from boltkit.errors import UsageError
from boltkit.testing import Harness
from boltkit.testing.harness import TaskHalted
from tests.servers.web import WebService
from tests.sinks import scenarios
from tests.sinks.test_kusto import CONTRACT

PLACE = {"workspace": str(UUID(int=1)), "dataset": str(UUID(int=2)), "table": "a/b c"}


class PowerBiStandIn(WebService):
    def __init__(self, tls):
        super().__init__(tls)
        self.rows, self.failure, self.most_bytes = [], None, 16 << 20
        self.push_url = f"{self.url}/beta/tenant/datasets/d/rows?key=s3cret-key"

    def answer(self, request):
        body = json.loads(request.body, parse_float=Decimal)
        if request.path == "/groups/{workspace}/datasets/{dataset}/tables/a%2Fb%20c/rows".format(**PLACE):
            is_allowed = request.headers["Authorization"] == "Bearer https://analysis.windows.net/powerbi/api/.default"
            rows = body["rows"]
        else:
            is_allowed, rows = request.query == {"key": "s3cret-key"} and "Authorization" not in request.headers, body
        if self.failure or not is_allowed:
            return self.failure or (401, b"")
        if len(request.body) > self.most_bytes:
            return 413, b""
        if len(rows) > 10_000 or any(row.get("n") == "not a number" for row in rows):
            return 400, {"error": {"code": "InvalidRequest", "message": "Column 'n' is of type Int64"}}
        self.rows += rows
        return 200, b""


@pytest.fixture
def powerbi(tls, signed_in, monkeypatch):
    with PowerBiStandIn(tls) as server:
        monkeypatch.setattr("boltkit.connectors.azure.powerbi_sink.API", server.url)
        yield server


def harness(**options):
    return Harness(PowerBiSink, options=options or PLACE, allow_errors=True)


@pytest.mark.parametrize("scenario", CONTRACT)
def test_it_keeps_the_contract(powerbi, scenario, tmp_path):
    def rows():
        return scenarios.without_repeats((row["id"], row) for row in powerbi.rows)

    options = {"url": powerbi.push_url, "id_column": "id"}
    scenario(scenarios.Store("powerbi", options, rows, powerbi.stopped, unfit="'not a number'"), tmp_path)


def test_values_go_as_the_types_that_power_bi_has(powerbi):
    fee = Decimal("12345678901234567.89")
    with harness() as t:
        t.send(*({"v": each} for each in (fee, datetime(2026, 1, 2, tzinfo=UTC), {"a": [1]}, True, None, "x" * 4_000)))
        t.send(*({"v": each} for each in ("\U0001f600" * 2_001, float("nan"), Decimal("NaN"), 2**63, "\ud800")))
        assert [row["v"] for row in powerbi.rows] == [
            fee,
            "2026-01-02T00:00:00+00:00",
            '{"a":[1]}',
            True,
            None,
            "x" * 4_000,
        ]
        assert len(t.dead_letters) == 5


def test_a_model_that_takes_only_small_requests_gets_each_row_once(powerbi):
    powerbi.most_bytes = 15_000
    with harness() as t:
        t.send(*({"n": n, "text": "x" * 1_000} for n in range(50)))
        assert ([row["n"] for row in powerbi.rows], t.dead_letters) == (list(range(50)), [])


def test_it_waits_as_long_as_it_is_told_to(powerbi):
    powerbi.failure = 429, b"", {"Retry-After": "1800"}
    with harness() as t:
        t.send({"n": 1})
        powerbi.failure = None
        t.advance("29m")
        assert len(powerbi.requests) == 1
        t.advance("3m")
        assert powerbi.rows == [{"n": 1}]


@pytest.mark.parametrize(
    ("status", "cure"), [(401, "push URL"), (403, "contributor"), (404, "column"), (302, "options")]
)
def test_what_a_person_must_fix_halts_it_and_shows_no_key(powerbi, status, cure):
    powerbi.failure = status, b""
    with harness(url=powerbi.push_url) as t, pytest.raises(TaskHalted, match=cure) as halted:
        t.send({"n": 1})
    assert "s3cret" not in str(halted.value)


def test_it_needs_one_route():
    with pytest.raises(UsageError, match="Give either `url`"):
        harness(dataset=PLACE["dataset"])


def test_the_id_column_may_not_hide_a_field():
    with pytest.raises(UsageError, match="The field 'id' would be lost"):
        harness(**PLACE, id_column="id").send({"id": 1})
