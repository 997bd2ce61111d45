"""`paylatch doctor`: what is wrong with a deployment, and what mends it. It changes nothing."""

import asyncio
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Final

import httpx
import typer
from confluent_kafka import KafkaException

from paylatch_common.errors import PaylatchError
from paylatch_services.commands.local_stack import DEFAULT_DATA, DataFolder, as_user, find_stack
from paylatch_services.commands.roles import Misconfigured
from paylatch_services.commands.serve import read_settings
from paylatch_streams.kafka.acls import RIGHTS
from paylatch_streams.kafka.cluster import Cluster, JournalLost, NoLedger, Unavailable
from paylatch_streams.kafka.connection import Denied
from paylatch_streams.kafka.described import describe
from paylatch_streams.kafka.exposure import exposures
from paylatch_streams.kafka.safety import Problem, dangers, weaknesses
from paylatch_streams.kafka.shortfalls import shortfalls, unchecked
from paylatch_streams.kafka.topics import MIRRORS, PUBLISHED, Topic
from paylatch_streams.kafka.transactions import left_open
from paylatch_streams.logs import configure_logging
from paylatch_streams.publisher.mirrors.health import mirror_problems
from paylatch_streams.settings import Settings
from paylatch_streams.views.access import RedisRefused, redis_answers

if TYPE_CHECKING:
    from paylatch_services.rails.rail import Finding
    from paylatch_services.rails.settings import RailSettings

_GatewayUrl = Annotated[
    str | None, typer.Option("--url", envvar="PAYLATCH_URL", help="Also ask this gateway.")
]
_OPEN_TOO_LONG_S: Final = 25.0  # Kafka aborts a dead writer's transaction within 20 s.
_TRANSACTIONAL: Final = (
    Topic.JOURNAL,
    Topic.ATTACHMENTS,
    Topic.POSITIONS,
    Topic.CHECKPOINTS,
    Topic.FROM_NOTARY,
    *PUBLISHED,
    *MIRRORS.values(),
)


def doctor(url: _GatewayUrl = None, data: DataFolder = DEFAULT_DATA) -> None:
    """Check the deployment that PAYLATCH_* describes. Exits 1 if it is unsafe or stuck."""
    with explained("doctor"):
        named = read_settings()
        settings = as_user("admin", named, data)
        if (stack := find_stack(named, data)) and stack.manifest.exists():
            manifest = json.loads(stack.manifest.read_bytes())
            settings = settings.model_copy(update={"redis": manifest["redis"]})
            url = url or manifest["url"]
            if "chain_url" in manifest and settings.rails is None:
                settings = settings.model_copy(update={"rails": stack.rails})
        try:
            cluster = Cluster(settings, read_only=True)
        except NoLedger as error:
            report([Problem(f"{error}, or none that this user may see", "paylatch init")], ())
        except JournalLost as error:
            report([Problem(str(error), "see paylatch restore --help")], ())
        topics, exposure = describe(cluster), exposures(cluster)
        refusals = [*dangers(cluster, topics), *exposure.found]
        unknown = [*unchecked(cluster, topics), *exposure.unchecked]
        of_rails = list(_of_rails(settings))

        def found(level: str) -> list[Problem]:
            return [Problem(each.what, each.fix) for each in of_rails if each.level == level]

        warnings = [*weaknesses(cluster, topics), *shortfalls(topics), *_in_the_clear(settings)]
        warnings += [*mirror_problems(cluster), *found("warning")]
        try:
            if not redis_answers(settings, timeout_s=3):
                fix = "start it, or correct PAYLATCH_REDIS (rediss:// if it uses TLS)"
                warnings.append(Problem("Redis does not answer, so reads are slower", fix))
        except RedisRefused as error:
            refusals.append(Problem(str(error), "correct the PAYLATCH_REDIS* settings"))
        for fact in found("ok"):
            typer.echo(f"ok: {fact.what}.")
        stalls = [*_left_open(cluster), *_of_gateway(url), *found("problem")]
        report(refusals, warnings, stalls, unknown)
        nothing = "Nothing that could be checked" if unknown else "Nothing"
        typer.echo(f"{nothing} keeps the roles of ledger {cluster.ledger_id} from starting.")


def report(
    refusals: Sequence[Problem],
    warnings: Iterable[Problem],
    stalls: Sequence[Problem] = (),
    unknown: Iterable[Problem] = (),
) -> None:
    """Exits on a refusal or a stall. Nothing is wrapped, so that a command can be copied."""
    kinds = {"REFUSED": refusals, "STUCK": stalls, "warning": warnings, "not checked": unknown}
    for label, problems in kinds.items():
        for problem in problems:
            typer.echo(f"{label}: {problem.what}.\n    fix: {problem.fix}")
    if refusals or stalls:
        raise typer.Exit(1)


@contextmanager
def explained(command: str) -> Iterator[None]:
    configure_logging(command)
    try:
        yield
    except (Denied, JournalLost, Misconfigured, Unavailable) as error:
        raise PaylatchError(f"{str(error).rstrip('.')}.") from None
    except KafkaException as error:
        raise PaylatchError(
            f"Kafka failed: {error.args[0].str()}. Check PAYLATCH_KAFKA, and whether that port "
            "wants TLS or SASL."
        ) from None


def _left_open(cluster: Cluster) -> Iterator[Problem]:
    partitions = [
        (topic, number)
        for topic in filter(cluster.exists, _TRANSACTIONAL)
        for number in range(cluster.partition_count(topic))
    ]
    for (topic, number), offset in left_open(cluster, partitions, _OPEN_TOO_LONG_S).items():
        writer = next(role for role, rights in RIGHTS.items() if topic in rights.writes)
        yield Problem(
            f"a transaction is left open at offset {offset} of {cluster.name(topic)}, partition "
            f"{number}, so nothing after it can be read",
            f"start or restart the {writer}, which ends it. Aborting it by hand can lose entries",
        )


def _of_gateway(url: str | None) -> Iterator[Problem]:
    if url is None:
        return
    fix = "read that role's log, which names the cause"
    try:
        said = httpx.get(f"{url.rstrip('/')}/readyz", timeout=10, trust_env=False).json()
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        yield Problem(
            f"the gateway at {url} does not answer ({error})", "start it, or correct --url"
        )
        return
    for stall in said.get("stalls") or filter(None, [said.get("detail")]):
        yield Problem(stall.removesuffix(" Try again.").rstrip("."), fix)


def _in_the_clear(settings: Settings) -> Iterator[Problem]:
    if not settings.kafka_tls:
        yield Problem("Kafka is reached without TLS", "export PAYLATCH_KAFKA_TLS=true")
    if settings.trusted_network:
        yield Problem(
            "PAYLATCH_TRUSTED_NETWORK is set, so whoever reaches Kafka may control the money",
            "paylatch init --acls, and set PAYLATCH_KAFKA_USER and PAYLATCH_KAFKA_PASSWORD",
        )
    if settings.redis.startswith("redis://"):
        yield Problem("Redis is reached without TLS", "export PAYLATCH_REDIS=rediss://HOST:PORT/0")


def _of_rails(settings: Settings) -> "Iterator[Finding]":
    if settings.rails is None:
        return
    # Imported here because it loads every rail's client.
    from paylatch_services.rails import load_rails
    from paylatch_services.rails.rail import Finding

    try:
        for name, rail in load_rails(settings.rails).items():
            for each in asyncio.run(_examine(name, rail)):
                yield each._replace(what=f"rail {name!r}: {each.what}")
    except (ValueError, OSError) as error:
        for mistake in str(error).splitlines():
            fix = f"edit {settings.rails}; no settler or gateway starts with it"
            yield Finding("warning", mistake.rstrip("."), fix)


async def _examine(name: str, settings: "RailSettings") -> "list[Finding]":
    rail = settings.open(name)
    try:
        return await rail.examine()
    finally:
        await rail.close()
