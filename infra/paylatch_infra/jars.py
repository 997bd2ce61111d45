"""Fetches Kafka's own jars from Maven Central."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from paylatch_infra.cache import cached
from paylatch_infra.errors import StackError
from paylatch_infra.progress import say, step
from paylatch_infra.tools import run_tool

KAFKA_VERSION = "4.4.0"
LOG4J_VERSION = "2.25.5"
COORDINATES = (
    ("org.apache.kafka", "kafka_2.13", KAFKA_VERSION),
    ("org.apache.logging.log4j", "log4j-core", LOG4J_VERSION),
    ("org.apache.logging.log4j", "log4j-slf4j-impl", LOG4J_VERSION),
)
_COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
_PARALLEL_DOWNLOADS = 8


def kafka_classpath() -> str:
    folder = cached(f"kafka-{KAFKA_VERSION}", _fetch)
    return os.pathsep.join(str(jar) for jar in sorted(folder.glob("*.jar")))


def _fetch(folder: Path) -> None:
    # Maven comes first because it knows the user's mirrors, proxies and credentials.
    if mvn := shutil.which("mvn"):
        try:
            with step(f"Fetching Apache Kafka {KAFKA_VERSION} with mvn (first run only)"):
                return _fetch_with_maven(mvn, folder)
        except StackError as error:
            say(str(error))
            for partial in folder.glob("*.jar"):
                partial.unlink()
    with step(f"Fetching Apache Kafka {KAFKA_VERSION} with jgo (first run only)"):
        return _fetch_with_jgo(folder)


def _fetch_with_maven(mvn: str, folder: Path) -> None:
    dependencies = "".join(
        f"<dependency><groupId>{group}</groupId><artifactId>{artifact}</artifactId>"
        f"<version>{version}</version></dependency>"
        for group, artifact, version in COORDINATES
    )
    with TemporaryDirectory(dir=folder) as scratch:
        pom = Path(scratch, "pom.xml")
        pom.write_text(
            "<project><modelVersion>4.0.0</modelVersion><groupId>paylatch</groupId>"
            "<artifactId>local-kafka</artifactId><version>1</version>"
            f"<dependencies>{dependencies}</dependencies></project>"
        )
        options = ["--batch-mode", "--quiet", "--strict-checksums", "--file", str(pom)]
        goal = [_COPY_DEPENDENCIES, "-DincludeScope=runtime", f"-DoutputDirectory={folder}"]
        run_tool("fetch Kafka with mvn", [mvn, *options, *goal])


def _fetch_with_jgo(folder: Path) -> None:
    # Imported here because only a first run needs it.
    from jgo.maven import MavenContext
    from jgo.parse import Coordinate

    # A scratch repository, so that no half-written file is ever taken for a download.
    with TemporaryDirectory(dir=folder) as scratch:
        maven = MavenContext(repo_cache=Path(scratch), timeout=60)
        # Raw, or jgo lets log4j's POM manage versions, and that one asks for Kafka 3's client.
        wanted = [
            maven.create_dependency(Coordinate(group, artifact, version, scope="compile", raw=True))
            for group, artifact, version in COORDINATES
        ]
        try:
            direct, transitive = maven.resolver.resolve(wanted)
            needed = [*direct, *(d for d in transitive if d.scope in ("compile", "runtime"))]
            with ThreadPoolExecutor(_PARALLEL_DOWNLOADS) as pool:
                jars = set(pool.map(lambda dependency: dependency.artifact.resolve(), needed))
        except (OSError, RuntimeError, ValueError) as error:
            raise StackError(
                f"Could not fetch Kafka from Maven Central: {error}\n"
                "Check the network, or set PAYLATCH_KAFKA to a broker of your own."
            ) from error
        for jar in jars:
            shutil.move(jar, folder)
