"""`boltkit state`: reading and setting a bolt's keys."""

import sys
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from boltkit.cli.common import EXIT_FAILED, Env, TopologyPath, one_file, plural, printable_json, say
from boltkit.cli.connect import DEFAULT_WAIT, Shadow, Wait, load_deployable
from boltkit.cli.monitor.tail import write_rows
from boltkit.cli.target import AsJson, State, opened
from boltkit.compiler.stand_ins import find_component
from boltkit.data.typed_json import key_text, typed_text
from boltkit.engine.config import WorkerConfig
from boltkit.engine.control.queries import key_fields
from boltkit.errors import UsageError
from boltkit.jsonlines import json_line, plain
from boltkit.operate.snapshot.archive import replacing
from boltkit.operate.state import copied_tree, keys_in, lookup, task_state_in
from boltkit.operate.state.export import HEADER, Export
from boltkit.operate.state.load import Import
from boltkit.operate.state.spellings import keys_spelt, typed_key
from boltkit.operate.target import Target
from boltkit.plan import Component

app = typer.Typer(help="Read, export and import a bolt's state.", no_args_is_help=True)

BoltName = Annotated[str, typer.Argument(metavar="BOLT", help="Any bolt, whether or not it takes queries.")]
Limit = Annotated[int | None, typer.Option(metavar="N", min=0, help="Stop after this many keys.")]


@app.command()
def get(
    topology: TopologyPath,
    name: BoltName,
    text: Annotated[str | None, typer.Argument(metavar="[KEY]", help="The key, as text.")] = None,
    key: Annotated[str | None, typer.Option(metavar="TEXT", help="The same as KEY.")] = None,
    key_json: Annotated[str | None, typer.Option(metavar="JSON", help="The same, for a number or a list.")] = None,
    state: State = None,
    env: Env = None,
    shadow: Shadow = False,
    as_json: AsJson = False,
) -> None:
    """Show one key's committed state, parts and timers. Exits with 1 if it has none."""
    if sum(each is not None for each in (text, key, key_json)) > 1:
        raise UsageError("Give the key once: as KEY, with --key, or with --key-json")
    key = text if key is None else key
    loaded = load_deployable(topology, env, shadow)
    try:
        wanted: Any = typed_key(key_json) if key_json is not None else () if key is None else key
    except UsageError as error:
        raise UsageError(f"--key-json: {error}") from None
    with opened(loaded, state) as target:
        bolt = find_component(target.plan, name, "bolt")
        if not (found := lookup(target.plan, target.ports, bolt, wanted)):
            shown = f" for the key {key_json or typed_text(key)}" * (wanted != ())
            say(f"'{name}' has no state{shown}.{_other_spelling(target, bolt, key_json or key)}", "red")
            raise typer.Exit(EXIT_FAILED)
    for each in found:
        _show(each.as_record(), as_json)


@app.command("list")
def list_keys(
    topology: TopologyPath,
    name: Annotated[str, typer.Argument(metavar="COMPONENT", help="Any bolt, or a polled spout.")],
    limit: Limit = None,
    state: State = None,
    env: Env = None,
    shadow: Shadow = False,
    as_json: AsJson = False,
) -> None:
    """Show every key's committed state, a task at a time."""
    with opened(load_deployable(topology, env, shadow), state) as target:
        records, shown = _records(target, _with_its_tasks(target, find_component(target.plan, name))), 0
        for record in islice(records, limit):
            _show(record, as_json)
            shown += 1
        if not as_json and next(records, None):
            say("There is more. Raise --limit to see it.")
        elif not as_json and not shown:
            say(f"'{name}' has no state.")


@app.command()
def export(
    topology: TopologyPath,
    name: BoltName,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: stdout, as with -.")] = None,
    limit: Limit = None,
    state: State = None,
    env: Env = None,
    shadow: Shadow = False,
    as_json: Annotated[bool, typer.Option("--json", help="With --out: write the totals as JSON.")] = False,
) -> None:
    """Write a bolt's state as JSON Lines that keep every type, to edit or to import elsewhere."""
    out = None if out == Path("-") else out
    if out and out.is_file():
        with out.open("rb") as file:
            if (top := file.read(100)) and HEADER.encode() not in top:
                raise UsageError(f"{out} is not an export, and --out would replace it. Name another file")
    with opened(load_deployable(topology, env, shadow), state) as target:
        exported = Export(target.ports, _with_its_tasks(target, find_component(target.plan, name, "bolt")))
        if out:
            with replacing(out) as draft:
                draft.writelines(map(json_line, exported.lines(limit)))
        else:
            for line in exported.lines(limit):
                write_rows([line])
    if exported.held:
        say(f"Left out {plural(exported.held, 'tuple')} held for a turn in event time. `boltkit snapshot` keeps those.")
    if out and as_json:
        write_rows([{"file": str(out), "keys": exported.keys, "held_tuples": exported.held}])
    elif out:
        say(f"Wrote {plural(exported.keys, 'key')} to {out}.")


@app.command("import")
def import_keys(
    topology: TopologyPath,
    name: BoltName,
    path: Annotated[str | None, typer.Argument(metavar="[FILE]", help="JSON Lines (- is stdin).")] = None,
    source: Annotated[str | None, typer.Option("--from", "--file", metavar="FILE", help="The same as FILE.")] = None,
    state: State = None,
    env: Env = None,
    shadow: Shadow = False,
    wait: Wait = DEFAULT_WAIT,
    as_json: AsJson = False,
) -> None:
    """Set the keys that a file names, from an export or lines like {"key": "a", "state": {"count": 5}}."""
    source = one_file(path, "--from", source)
    loaded = load_deployable(topology, env, shadow)
    with opened(loaded, state, wait) as target:
        bolt, config = find_component(target.plan, name, "bolt"), WorkerConfig(loaded.folder, loaded.local_secrets())
        with nullcontext(sys.stdin.buffer) if source == "-" else Path(source).open("rb") as lines:
            checked = Import(target, bolt, config, "stdin" if source == "-" else source, lines)
        checked.run()
    if as_json:
        write_rows([{"keys": checked.keys, "task_states": checked.task_states}])
    else:
        own = f" and {plural(checked.task_states, 'task_state')}" * bool(checked.task_states)
        say(f"Set {plural(checked.keys, 'key')}{own} of '{name}'.")


def _with_its_tasks(target: Target, component: Component) -> Component:
    """A source hub decides how many its spout has, and so the bolts fused into that."""
    source = target.plan.host_of(component.name).source
    return (
        component.model_copy(update={"parallelism": target.ports.log.partitions(source.hub)}) if source else component
    )


def _records(target: Target, bolt: Component) -> Iterator[dict[str, Any]]:
    for task in range(bolt.parallelism):
        tree = copied_tree(target.ports.store, bolt, task)
        if own := task_state_in(tree):
            yield {"task": task, "task_state": own}
        yield from (each.as_record() for each in keys_in(tree, bolt, task, target.ports.now_us()))


def _other_spelling(target: Target, bolt: Component, text: str | None) -> str:
    with suppress(UsageError):
        for key in keys_spelt(text, len(key_fields(bolt) or ())) if text is not None else ():
            if not lookup(target.plan, target.ports, bolt, key):
                continue
            if isinstance(key, str):
                return f" It has for the text {key_text(key)}: give that with --key."
            return f" It has for {key_text(key)}, which is not text: give that with --key-json."
    return ""


def _show(record: dict[str, Any], as_json: bool) -> None:
    if as_json:
        write_rows([record])
        return
    if "task_state" in record:
        lines = [f"task_state of task {record['task']}  {typed_text(record['task_state'])}"]
    else:
        lines = [f"{key_text(record['key'])}  {typed_text(record['state'])}"]
        lines += [f"  part {typed_text(part['name'])}  {typed_text(part['state'])}" for part in record["parts"]]
        lines += [
            f"  timer {typed_text(at['name'])}  {plain(at['time'])}, {at['clock']} time" for at in record["timers"]
        ]
    sys.stdout.buffer.write("".join(f"{printable_json(line)}\n" for line in lines).encode())
