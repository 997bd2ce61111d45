"""How each role starts and stops. Each imports only what it needs, so that it restarts quickly."""

import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Final

import structlog
from confluent_kafka import KafkaException

from paylatch_services.commands.mistakes import Misconfigured as Misconfigured
from paylatch_streams import stalls
from paylatch_streams.kafka.cluster import Cluster, JournalLost, Unavailable
from paylatch_streams.kafka.connection import Denied
from paylatch_streams.kafka.described import describe
from paylatch_streams.kafka.exposure import beyond_role, without_credentials
from paylatch_streams.kafka.safety import VITAL, Problem, dangers
from paylatch_streams.kafka.shortfalls import shortfalls, unchecked
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.logs import configure_logging, log_what_python_prints
from paylatch_streams.settings import Settings
from paylatch_streams.stopping import in_this_loop

if TYPE_CHECKING:
    from paylatch_services.rails import Rail
    from paylatch_services.sandbox.server import BankSettings

# Called when a role begins its work. It gives the event that tells the role to stop.
Begin = Callable[[], threading.Event]

_STOP_SIGNALS: Final = (signal.SIGINT, signal.SIGTERM)

_log: Final = structlog.get_logger()


def connect(settings: Settings, role: str) -> Cluster:
    _refuse(without_credentials(settings))
    # From another thread, since Python handles no signal while the main one is in librdkafka.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(_keep_connecting, settings, role).result()


def _keep_connecting(settings: Settings, role: str) -> Cluster:
    while True:
        try:
            cluster = _if_safe(Cluster(settings), role)
            stalls.done("connecting")
            return cluster
        except (Denied, JournalLost) as error:
            raise Misconfigured(str(error)) from None
        except (KafkaException, Unavailable) as error:
            _log.warning("waiting for Kafka", PAYLATCH_KAFKA=settings.kafka, cause=str(error))
            stalls.waiting("connecting", f"Kafka does not answer ({error})")
            time.sleep(0.5)


def _if_safe(cluster: Cluster, role: str) -> Cluster:
    speaks_for_all = role == "ledger"  # So that not every role logs the same about the topics.
    topics = describe(cluster, Topic if speaks_for_all else VITAL)
    if any(topics[each].is_hidden for each in VITAL if each in topics):
        raise Misconfigured(
            "this Kafka user may not read the topics' settings. Run `paylatch init --acls`"
        )
    exposure = beyond_role(cluster, role)
    _refuse([*dangers(cluster, topics), *exposure.found])
    for problem in shortfalls(topics) if speaks_for_all else ():
        _log.warning("a topic lacks a setting", consequence=problem.what, fix=problem.fix)
    for problem in (*exposure.unchecked, *(unchecked(cluster, topics) if speaks_for_all else ())):
        _log.warning("this could not be checked", what=problem.what, fix=problem.fix)
    return cluster


def _refuse(problems: list[Problem]) -> None:
    if problems:
        raise Misconfigured("\n".join(f"{each.what}. Fix: {each.fix}" for each in problems))


def _check_redis(settings: Settings) -> None:
    from paylatch_streams.views.access import RedisRefused, redis_answers

    try:
        if not redis_answers(settings):
            _log.warning("Redis does not answer; starting without it")
    except RedisRefused as error:
        raise Misconfigured(str(error)) from None


def prepare_process(role: str) -> None:
    # The default of 700 has the collector walk every open payment many times a second.
    gc.set_threshold(50_000, 20, 20)
    # A thread that is back from Kafka would wait 5 ms for a busy one, several times a commit.
    sys.setswitchinterval(0.001)
    exit_on_signal()
    configure_logging(role)
    log_what_python_prints()


def exit_on_signal() -> None:
    """For as long as a role has no work: before it sets its own handlers, and after."""
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: os._exit(0))


def stop_on_signal() -> threading.Event:
    stop = threading.Event()
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: stop.set())
    return stop


def _open_rails(settings: Settings) -> "dict[str, Rail]":
    from paylatch_services.rails import load_rails

    if settings.rails is None:
        raise Misconfigured("set PAYLATCH_RAILS to the path of the rails file")
    try:
        rails = {}
        for name, rail in load_rails(settings.rails).items():
            rails[name] = rail.open(name)
            rails[name].calls_at_once = rail.calls_at_once
            rails[name].has_refunds = rail.has_refunds
        return rails
    except (ValueError, OSError) as error:
        raise Misconfigured(str(error)) from None


def serve_gateway(settings: Settings) -> None:
    from paylatch_services.gateway.app import create_app
    from paylatch_services.gateway.server import run_server

    if settings.operator_token is None:
        _log.warning("PAYLATCH_OPERATOR_TOKEN is not set, so this gateway admits no operator")
    _check_redis(settings)
    rails = _open_rails(settings) if settings.rails else {}
    run_server(
        create_app(connect(settings, "gateway"), rails),
        host=settings.host,
        port=settings.port,
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=5,
    )


def serve_ledger(settings: Settings) -> None:
    from paylatch_streams.ledger.service import run_ledger

    run_ledger(connect(settings, "ledger"), stop_on_signal())


def serve_intake(settings: Settings, begin: Begin = stop_on_signal) -> None:
    from paylatch_streams.intake.service import run_intake

    run_intake(connect(settings, "intake"), begin())


def serve_views(settings: Settings, begin: Begin = stop_on_signal) -> None:
    from paylatch_streams.views.service import run_views

    _check_redis(settings)
    run_views(connect(settings, "views"), begin())


def serve_publisher(settings: Settings, begin: Begin = stop_on_signal) -> None:
    from paylatch_streams.publisher.service import run_publisher

    run_publisher(connect(settings, "publisher"), begin())


def serve_notary(settings: Settings, begin: Begin = stop_on_signal) -> None:
    from paylatch_streams.notary.keys import BadKeyFile, read_keys
    from paylatch_streams.notary.service import run_notary

    if settings.notary_keys is None:
        raise Misconfigured("set PAYLATCH_NOTARY_KEYS to a file from `paylatch notary keygen`")
    try:
        read_keys(settings.notary_keys)
    except BadKeyFile as error:
        raise Misconfigured(str(error)) from None
    run_notary(connect(settings, "notary"), settings.notary_keys, begin())


def serve_notify(settings: Settings, begin: Begin = stop_on_signal) -> None:
    if settings.webhook_key is None and settings.smtp_url is None:
        raise Misconfigured(
            "set PAYLATCH_SMTP_URL for email, or for webhooks PAYLATCH_WEBHOOK_KEY "
            "to the same key as the gateways have"
        )
    from paylatch_services.notify.service import run_notify

    if settings.webhook_key is not None:
        _check_redis(settings)
    run_notify(connect(settings, "notify"), begin())


def serve_watch(settings: Settings, begin: Begin = stop_on_signal) -> None:
    from paylatch_streams.watch.service import run_watch

    _check_redis(settings)
    run_watch(connect(settings, "watch"), begin())


def serve_settler(settings: Settings, begin: Begin = stop_on_signal) -> None:
    import uvloop

    from paylatch_services.settler.service import run_settler
    from paylatch_streams.kafka.client import LedgerClient

    async def settle(cluster: Cluster) -> None:
        stop = in_this_loop(begin())
        async with LedgerClient(cluster, Topic.FROM_SETTLER) as ledger:
            await run_settler(ledger, rails, stop)
        for rail in rails.values():
            await rail.close()

    rails = _open_rails(settings)
    try:
        for rail in rails.values():
            rail.load_keys()
    except ValueError as error:
        raise Misconfigured(str(error)) from None
    uvloop.run(settle(connect(settings, "settler")))


def serve_bank(_: Settings) -> None:
    run_bank(read_bank_settings())


def read_bank_settings() -> "BankSettings":
    from paylatch_services.sandbox.server import read_settings

    try:
        return read_settings()
    except SystemExit as refusal:
        raise Misconfigured(str(refusal)) from None


def run_bank(settings: "BankSettings", begin: Begin = stop_on_signal) -> None:
    from paylatch_services.sandbox.server import serve_until

    try:
        serve_until(settings, begin())
    except SystemExit as refusal:
        raise Misconfigured(str(refusal)) from None
