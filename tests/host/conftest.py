import json
import os
import subprocess
import sys
from textwrap import dedent

import pytest

from tests.cli import while_running

PRELUDE = """
import json, logging, os, time, typing
import azure.functions as func

app = func.FunctionApp()
on_hub = app.event_hub_message_trigger(
    "events", "HUBS", "%HUB%", data_type="binary", cardinality="many", consumer_group="%GROUP%"
)

def note(**fields):
    with open("notes.jsonl", "a") as notes:
        notes.write(json.dumps({"pid": os.getpid(), "at": time.time(), **fields}, default=str) + "\\n")

def note_batch(events):
    partition = int(events[0].metadata["PartitionContext"]["PartitionId"])
    bodies = [event.get_body().decode() for event in events]
    note(partition=partition, bodies=bodies)
    return bodies
"""
EVENT_HUBS = "AzureFunctionsJobHost__extensions__eventHubs__"


class App:
    """A function app in a folder. Its functions write notes to a file, which the tests read."""

    def __init__(self, folder, hub, settings):
        self.folder, self.hub, self.settings = folder, hub, settings
        self.hosts = []
        folder.mkdir()

    def write(self, source, **host_json):
        (self.folder / "function_app.py").write_text(PRELUDE + dedent(source))
        (self.folder / "host.json").write_text(json.dumps({"version": "2.0", **host_json}))

    def start(self, **settings):
        with (self.folder / "stderr").open("a") as stderr:
            command = [sys.executable, "-m", "boltkit_local.host", self.folder]
            environment = os.environ | self.settings | settings
            self.hosts.append(subprocess.Popen(command, stdin=subprocess.PIPE, stderr=stderr, env=environment))
        return self.hosts[-1]

    @property
    def stderr(self):
        return (self.folder / "stderr").read_text()

    @property
    def notes(self):
        path = self.folder / "notes.jsonl"
        return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []

    @property
    def bodies(self):
        return [body for note in self.notes for body in note["bodies"]]

    def until(self, condition):
        return while_running(self.hosts, condition, lambda: f"{self.notes[-10:]}\n{self.stderr}")


@pytest.fixture
def app(tmp_path, unique_name, emulator, azurite):
    emulator.create_hub(unique_name, partitions=2)
    settings = {
        "HUB": unique_name,
        "GROUP": "$Default",
        "HUBS": emulator.connection_string,
        "AzureWebJobsStorage": azurite.connection_string,
        f"{EVENT_HUBS}loadBalancingUpdateInterval": "00:00:00.25",
        f"{EVENT_HUBS}partitionOwnershipExpirationInterval": "00:00:02",
    }
    app = App(tmp_path / unique_name, unique_name, settings)
    yield app
    for host in app.hosts:
        with host:
            host.kill()
