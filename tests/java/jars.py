"""Jars for the tests: libraries from Maven Central, and topologies built from `topologies/`.

Each is made once on a machine, and kept in the user's cache folder under a hash of what went into it.
"""

import hashlib
import os
import subprocess
import tempfile
import zipfile
from pathlib import Path

from boltkit_local.locks import wait_for_lock
from tests.servers.programs import installed

STORM, OLD_STORM = "2.8.3", "1.2.4"
KAFKA = "4.1.1"
QUICK_JVM = ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
TOPOLOGIES = Path(__file__).with_name("topologies")

_CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "boltkit-tests")
_PLUGIN = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1"
_POM = """<project><modelVersion>4.0.0</modelVersion><groupId>boltkit</groupId><artifactId>tests</artifactId>
<version>0</version><packaging>pom</packaging><dependencies>{}</dependencies></project>"""
# Storm 1's web page needs ring-cors, which is not on Maven Central.
_DEPENDENCY = """<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version><exclusions>
<exclusion><groupId>ring-cors</groupId><artifactId>*</artifactId></exclusion></exclusions></dependency>"""
_ITEM = """<artifactItem><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version><type>{}</type>
</artifactItem>"""
_COPYING = """<build><plugins><plugin><artifactId>maven-dependency-plugin</artifactId><version>2.8</version>
<configuration><artifactItems>{}</artifactItems></configuration></plugin></plugins></build></project>"""


def libraries(*coordinates):
    """The jars of some `group:artifact:version`, and of all that they depend on."""

    def resolve(target):
        pom = target.with_name("pom.xml")
        pom.write_text(_POM.format("".join(_DEPENDENCY.format(*each.split(":")) for each in coordinates)), "utf-8")
        _maven("-f", pom, f"{_PLUGIN}:build-classpath", f"-Dmdep.outputFile={target}")

    if not coordinates:
        return []
    listing = _cached("classpath", coordinates, resolve)
    jars = [Path(each) for each in listing.read_text("utf-8").split(os.pathsep)]
    if all(jar.exists() for jar in jars):
        return jars
    listing.unlink()  # Maven's own cache has been emptied
    return libraries(*coordinates)


def library(coordinates):
    """One jar, without what it depends on."""
    return lone_libraries([coordinates])[0]


def lone_libraries(coordinates):
    """The jars of some `group:artifact:version`, without what they depend on. Add `:zip` for that type."""
    parts = [[*each.split(":"), "jar"][:4] for each in coordinates]

    def copy(target):  # this version of the plugin, unlike later ones, needs none of the jars' parent POMs
        pom, items = target.with_name("pom.xml"), "".join(_ITEM.format(*each) for each in parts)
        pom.write_text(_POM.format("").replace("</project>", _COPYING.format(items)), "utf-8")
        _maven("-f", pom, "org.apache.maven.plugins:maven-dependency-plugin:2.8:copy", f"-DoutputDirectory={target}")

    names = ["{1}-{2}.{3}".format(*each) for each in parts]
    return [_cached("jars", coordinates, copy) / name for name in names]


def storm_libraries(storm=STORM):
    """All of a Storm, with its LocalCluster."""
    artifacts = ["storm-core"] if storm.startswith("1.") else ["storm-client", "storm-server"]
    return libraries(*(f"org.apache.storm:{artifact}:{storm}" for artifact in artifacts))


def starter_jar():
    """Storm's own examples. The jar was built for Storm 1.2."""
    return library("org.apache.storm:storm-starter:1.2.2")


def topology_jar(folder, storm=STORM, bundled=(), alone=()):
    """Builds a folder, or the one of that name in `topologies/`, as a Storm user would.

    The jar holds the folder's classes, its other files, and the `bundled` libraries. It holds nothing of Storm.
    The libraries in `alone` come without what they depend on.
    """
    folder = TOPOLOGIES / folder
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    sources = [path for path in files if path.suffix == ".java"]

    def build(target):
        classes, inside = target.with_name("classes"), [*libraries(*bundled), *lone_libraries(alone)]
        options = [*(f"-J{each}" for each in QUICK_JVM), "-encoding", "UTF-8", "-proc:none", "-nowarn", "-d", classes]
        _run(installed("javac"), *options, "-cp", class_path(*storm_libraries(storm), *inside), *sources)
        entries = {name: data for jar in reversed(inside) for name, data in _entries(jar)}
        entries |= {path.relative_to(folder).as_posix(): path.read_bytes() for path in files if path not in sources}
        entries |= {path.relative_to(classes).as_posix(): path.read_bytes() for path in classes.rglob("*.class")}
        with zipfile.ZipFile(target, "w") as jar:
            for name, data in entries.items():
                jar.writestr(name, data)

    contents = [(path.relative_to(folder).as_posix(), path.read_bytes()) for path in files]
    return _cached(f"{folder.name}.jar", [storm, bundled, contents, *alone], build)


def connectors_jar():
    clients = [f"org.apache.storm:storm-kafka-client:{STORM}", f"org.apache.kafka:kafka-clients:{KAFKA}"]
    return topology_jar("connectors", bundled=clients)


def class_path(*jars):
    return os.pathsep.join(map(str, jars))


def _entries(jar):
    """Without the manifest and signatures, which would be untrue of another jar."""
    with zipfile.ZipFile(jar) as source:
        names = [name for name in source.namelist() if not name.endswith(("/", ".MF", ".SF", ".RSA", ".DSA"))]
        return [(name, source.read(name)) for name in names]


def _cached(name, ingredients, make):
    path = _CACHE / hashlib.sha256(repr(list(ingredients)).encode()).hexdigest()[:16] / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with wait_for_lock(path.with_name(f"{name}.lock")):  # another of pytest's workers may be making it
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                make(Path(scratch, name))
                Path(scratch, name).replace(path)
    return path


def _maven(*arguments):
    options = " ".join([*QUICK_JVM, os.environ.get("MAVEN_OPTS", "")])
    _run(installed("mvn"), "--quiet", "--batch-mode", *arguments, env=os.environ | {"MAVEN_OPTS": options})


def _run(*command, **options):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
