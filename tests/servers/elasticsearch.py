"""Elasticsearch on a loopback port, from the small distribution that Elastic publishes on Maven Central."""

import json
import os
import shutil
import signal
from pathlib import Path
from tempfile import TemporaryDirectory

import urllib3

from tests.java.jars import library
from tests.servers.programs import Program, free_port, installed, listens, server_fixture, unprivileged

VERSION = "8.17.4"
DISTRIBUTION = f"org.elasticsearch.distribution.integ-test-zip:elasticsearch:{VERSION}:zip"
NO_TELEMETRY = {"ELASTIC_APM_ENABLED": "false", "ELASTIC_APM_CLOUD_PROVIDER": "NONE"}  # or it asks a metadata service


class Elasticsearch(Program):
    def __init__(self, folder):
        shutil.unpack_archive(library(DISTRIBUTION), folder)
        home, self._port = folder / f"elasticsearch-{VERSION}", free_port()
        settings = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": self._port,
            "http.max_content_length": "5mb",
            "transport.port": free_port(),
            "cluster.routing.allocation.disk.threshold_enabled": False,
            "action.destructive_requires_name": False,
            "xpack.security.enabled": False,
        }
        (home / "config/elasticsearch.yml").write_text(json.dumps(settings), "utf-8")
        (home / "bin/elasticsearch-cli").chmod(0o755)
        java = {"ES_JAVA_HOME": str(Path(installed("java")).parents[1]), "ES_JAVA_OPTS": "-Xms512m -Xmx512m"}
        command, options = (
            ["bash", home / "bin/elasticsearch"],
            {"env": os.environ | java | NO_TELEMETRY, **unprivileged(folder)},
        )
        # The script starts the server as a child, and passes SIGTERM on to it.
        super().__init__(command, folder / "log", self._is_ready, signal.SIGTERM, **options)
        self.url = f"http://127.0.0.1:{self._port}"

    def _is_ready(self):
        health = f"{self.url}/_cluster/health?wait_for_status=yellow&timeout=1s"
        return listens(self._port) and urllib3.request("GET", health, timeout=120).status == 200


@server_fixture("heavy")
def elasticsearch_server():
    with TemporaryDirectory() as folder, Elasticsearch(Path(folder)) as server:
        yield server
