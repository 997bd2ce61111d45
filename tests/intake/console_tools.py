"""Kafka's Java console tools: one more jar beside the broker's, fetched the same way."""

import os
import shutil
import subprocess
from tempfile import TemporaryDirectory

from paylatch_infra.cache import cached
from paylatch_infra.jars import KAFKA_VERSION, kafka_classpath
from paylatch_infra.programs import find_java
from paylatch_infra.tools import run_tool

COORDINATE = ("org.apache.kafka", "kafka-tools", KAFKA_VERSION)


def _fetch(folder):
    if mvn := shutil.which("mvn"):
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy"
        options = [f"-Dartifact={':'.join(COORDINATE)}", f"-DoutputDirectory={folder}"]
        run_tool("fetch Kafka's tools", [mvn, "--batch-mode", "--strict-checksums", goal, *options])
        return
    from jgo.maven import MavenContext
    from jgo.parse import Coordinate

    with TemporaryDirectory(dir=folder) as scratch:
        maven = MavenContext(repo_cache=folder / scratch, timeout=60)
        wanted = maven.create_dependency(Coordinate(*COORDINATE, scope="compile", raw=True))
        shutil.move(wanted.artifact.resolve(), folder)


def console(tool, *arguments, given=b""):
    [jar] = cached(f"kafka-tools-{KAFKA_VERSION}", _fetch).glob("*.jar")
    classpath = f"{jar}{os.pathsep}{kafka_classpath()}"
    java = [find_java(), "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", classpath]
    command = [*java, f"org.apache.kafka.tools.{tool}", *arguments]
    done = subprocess.run(command, input=given, capture_output=True, timeout=90)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout
