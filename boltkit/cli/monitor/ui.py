"""`boltkit ui`: serves a live web page of a topology."""

from typing import Annotated

import typer

from boltkit.cli.common import Env, TopologyPath, say, write_json
from boltkit.cli.connect import Shadow, locate
from boltkit.cli.monitor.page import served
from boltkit.cli.monitor.status import Place
from boltkit.cli.signals import stop_signals, wait_for
from boltkit.cli.target import State


def ui(
    topology: TopologyPath,
    state: State = None,
    port: Annotated[int | None, typer.Option(metavar="N", min=1, max=65_535, help="Default: any free port.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Write the page's URL as JSON.")] = False,
    env: Env = None,
    shadow: Shadow = False,
) -> None:
    """Serve a live page of the topology to this machine, until you press Ctrl-C."""
    with served(locate(topology, env, shadow), Place(topology, state, env, shadow), port or 0) as page:
        page.start()
        with stop_signals() as stopping:
            if as_json:
                write_json({"url": page.url})
            else:
                say(f"Open {page.url}\nCtrl-C stops.")
            wait_for(stopping)
