"""What keeps `boltkit run` quick to start. `python -m benchmarks start_up` measures the time itself."""

import re
import sys

import pytest

FORKS = sys.platform == "linux"
TOPOLOGY = """
    name: t
    spouts:
      lines: {use: eventhub, with: {hub: lines, format: json, fields: {text: str}}}
    bolts:
      split: {use: flat_map, inputs: [lines], with: {each: text.split(), as: word}}
      count: {use: aggregate, inputs: [split], with: {by: [word], compute: {n: count()}}}
"""
# Import any other library, and these parts of boltkit, inside the function that needs them.
LIBRARIES = {"annotated_types", "msgpack", "msgspec", "orjson", "pydantic", "pydantic_core", "ruamel", "shellingham"}
LIBRARIES |= {"annotated_doc", "typer", "typing_extensions", "typing_inspection", "xxhash", "zstandard"}
UNUSED = re.compile(
    r"boltkit\.(deploy|storm|sql|testing|ui|cli\.(cloud|manage|monitor)|operators\.(join|lookup|regex|top)"
    r"|records\.binary|connectors\.(blob|database|http|kafka|mongodb|shell))\b|boltkit_local\.(azurite|emulated|eventhubs|host)\b"
)
MOST_OWN_MODULES = 336

SEES = """
    import atexit, os, sys
    from boltkit import Bolt
    from pydantic import BaseModel

    IMPORTED_IN, SECRET = os.getpid(), os.environ.get("KEY")

    class Sees(Bolt):
        outputs = ["seen"]

        class Options(BaseModel):
            key: str

        def process(self, tup):
            if not os.path.exists("crashed") and tup.text == "crash":
                open("crashed", "w").close()
                os._exit(7)
            atexit.register(print, "at exit", file=sys.stderr)
            self.emit([{
                "imported here": IMPORTED_IN == os.getpid(),
                "secret": SECRET == "from the file",
                "own session": os.getsid(0) == os.getpid(),
                "stdin": sys.stdin.read(),
                "unbuffered": sys.stdout.write_through,
                "path": [each for each in sys.path if each.endswith("/bin")],
            }])
"""


def test_a_plain_run_imports_only_what_it_uses_and_only_once(project):
    project.write("topology.yaml", TOPOLOGY)
    project.write("in.jsonl", '{"text": "a b a"}\n')
    project.env["PYTHONVERBOSE"] = "1"
    run = project.run("run . --input lines=in.jsonl --output count=-")
    assert {row["word"]: row["n"] for row in run.rows} == {"a": 2, "b": 1}
    imported = re.findall(r"^import '([\w.]+)'", run.stderr, re.MULTILINE)
    own = {name for name in imported if name.startswith("boltkit")}
    others = {name.partition(".")[0] for name in imported if not name.startswith(("_", "boltkit"))}
    assert others - sys.stdlib_module_names - {"sitecustomize"} <= LIBRARIES
    assert not [name for name in own if UNUSED.match(name)]
    assert 100 < len(own) <= MOST_OWN_MODULES
    assert imported.count("pydantic.main") == imported.count("boltkit.engine.task") == (1 if FORKS else 2)


@pytest.mark.parametrize("text", ["forked", "crash"])
def test_a_forked_worker_is_like_one_that_was_started_again(project, text):
    spout = TOPOLOGY.partition("      split:")[0]
    project.write(
        "topology.yaml", spout + "      sees: {use: 'sees:Sees', inputs: [lines], with: {key: '${secret:key}'}}"
    )
    project.write("sees.py", SEES)
    project.write(".env", "KEY=from the file")
    project.write("in.jsonl", f'{{"text": "{text}"}}\n')
    run = project.run("run . --input lines=in.jsonl --output sees=-")
    same = {"imported here": True, "secret": True, "own session": True, "stdin": "", "unbuffered": True, "path": []}
    assert run.rows == [{"seen": same}]
    assert ("Starting it again" in run.stderr, "at exit" in run.stderr) == (text == "crash", True)


def test_a_run_that_is_killed_while_it_loads_leaves_no_worker(project):
    project.write("topology.yaml", TOPOLOGY.replace("flat_map", "'slow:Bolt'"))
    project.write("slow.py", "import time\nopen('loading', 'w').close()\ntime.sleep(600)")
    run = project.start("run . --workers 2")
    run.until((project / "loading").exists)
    assert bool(run.children()) == FORKS
    run.kill()
