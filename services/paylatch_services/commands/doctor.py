"""`paylatch doctor`: what is wrong with a deployment, and what mends it. It changes nothing."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import typer
from confluent_kafka import KafkaException

from paylatch._errors import PaylatchError
from paylatch_services.commands.roles import Misconfigured
from paylatch_services.commands.serve import configure_logging, read_settings
from paylatch_streams.kafka.cluster import Cluster, JournalLost, NoLedger, Unavailable
from paylatch_streams.kafka.connection import Denied
from paylatch_streams.kafka.safety import Problem, dangers, weaknesses
from paylatch_streams.settings import Settings
from paylatch_streams.views.access import RedisRefused, redis_answers


def doctor() -> None:
    """Check the deployment that PAYLATCH_* describes. Exits 1 if the roles would not start."""
    with explained("doctor"):
        settings = read_settings()
        try:
            cluster = Cluster(settings, read_only=True)
        except NoLedger as error:
            report([Problem(f"{error}, or none that this user may see", "paylatch init")], ())
        except JournalLost as error:
            report([Problem(str(error), "see paylatch restore --help")], ())
        refusals = dangers(cluster)
        warnings = [*weaknesses(cluster), *_in_the_clear(settings), *_of_rails(settings)]
        try:
            if not redis_answers(settings, timeout_s=3):
                fix = "start it, or correct PAYLATCH_REDIS (rediss:// if it uses TLS)"
                warnings.append(Problem("Redis does not answer, so reads are slower", fix))
        except RedisRefused as error:
            refusals.append(Problem(str(error), "correct the PAYLATCH_REDIS* settings"))
        report(refusals, warnings)
        typer.echo(f"Nothing keeps the roles of ledger {cluster.ledger_id} from starting.")


def report(refusals: Sequence[Problem], warnings: Iterable[Problem]) -> None:
    """Exits on a refusal. Nothing is wrapped, so that a command can be copied."""
    for label, problems in (("REFUSED", refusals), ("warning", warnings)):
        for problem in problems:
            typer.echo(f"{label}: {problem.what}.\n    fix: {problem.fix}")
    if refusals:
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


def _in_the_clear(settings: Settings) -> Iterator[Problem]:
    if not settings.kafka_tls:
        yield Problem("Kafka is reached without TLS", "export PAYLATCH_KAFKA_TLS=true")
    if settings.kafka_user is None and settings.kafka_cert is None:
        yield Problem(
            "Kafka is reached without credentials, so whoever reaches it controls the money",
            "paylatch init --acls, and set PAYLATCH_KAFKA_USER and PAYLATCH_KAFKA_PASSWORD",
        )
    if settings.redis.startswith("redis://"):
        yield Problem("Redis is reached without TLS", "export PAYLATCH_REDIS=rediss://HOST:PORT/0")


def _of_rails(settings: Settings) -> Iterator[Problem]:
    if settings.rails is None:
        return
    from paylatch_services.rails import load_rails  # It loads every rail's client.

    try:
        load_rails(settings.rails)
    except (ValueError, OSError) as error:
        for mistake in str(error).splitlines():
            fix = f"edit {settings.rails}; no settler or gateway starts with it"
            yield Problem(mistake.rstrip("."), fix)
