import os
import textwrap
import uuid
from pathlib import Path

import pytest

from boltkit.errors import UsageError
from tests.servers.programs import MARKERS

pytest.register_assert_rewrite("tests.sinks.lookups", "tests.sinks.scenarios", "tests.sources.scenarios")

pytest_plugins = [
    f"tests.servers.{path.stem}" for path in Path(__file__).parent.glob("servers/*.py") if path.stem != "programs"
]

SERVER_FIXTURES = {"azurite", "browser", "mariadb", "postgres", "zookeeper"}
EMULATED_RUNNER = {"emulators", "emulated"}  # it starts Azurite and a host for each app


def pytest_itemcollected(item):
    """A test that takes a server's fixture, or names one as a parameter, gets that server's marker."""
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    named = {word for value in parameters if isinstance(value, str) for word in value.split("-")}
    markers = dict.fromkeys(SERVER_FIXTURES | EMULATED_RUNNER, "server") | MARKERS | {"mysql": "heavy"}
    for name in markers.keys() & {*item.fixturenames, *named}:
        item.add_marker(markers[name])


@pytest.fixture(scope="session")
def emulator(tmp_path_factory):
    """Shared, so name hubs with `unique_name`."""
    from boltkit_local.eventhubs import Emulator

    with Emulator(tmp_path_factory.mktemp("hubs"), max_hubs=None) as emulator:
        yield emulator


@pytest.fixture(scope="session")
def azurite():
    """Shared, so name containers with `unique_name`."""
    from boltkit_local import npm
    from boltkit_local.azurite import Azurite

    try:
        npm.find_node()
    except UsageError as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))
    with Azurite(None, all_services=True) as azurite:
        yield azurite


@pytest.fixture(scope="session")
def zookeeper(tmp_path_factory):
    """Its address, and a client."""
    from tests.deploy.storm import zookeeper_server

    with zookeeper_server(tmp_path_factory.mktemp("zookeeper")) as running:
        yield running


@pytest.fixture
def unique_name():
    """Valid for a hub and for a container."""
    return f"t{uuid.uuid4().hex[:12]}"


@pytest.fixture(scope="session")
def shared():
    """Outside test material, read in place."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("there is no shared folder beside the checkout")
    return folder


@pytest.fixture
def project(tmp_path):
    """Writes a topology and its bolts.py, and returns the path of the YAML."""

    def write(topology, bolts=""):
        (tmp_path / "bolts.py").write_text("from boltkit import *\n" + textwrap.dedent(bolts), encoding="utf-8")
        (tmp_path / "topology.yaml").write_text(textwrap.dedent(topology), encoding="utf-8")
        return tmp_path / "topology.yaml"

    return write
