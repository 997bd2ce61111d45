"""Runs the test bank on loopback, as a process or in a thread."""

import asyncio
import base64
import secrets
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import AsyncExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Final

import structlog
from aiohttp import web
from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from paylatch_services.rails.settings import Seconds, to_milliseconds
from paylatch_services.sandbox.bank import Bank
from paylatch_services.sandbox.books import KEEPS_KEYS, BankRules, Payment
from paylatch_services.sandbox.callbacks import Callbacks
from paylatch_services.sandbox.client import SandboxClient
from paylatch_services.sandbox.routes import build_app
from paylatch_services.sandbox.sepa import SepaDesk
from paylatch_services.sandbox.store import Store
from paylatch_streams.ledger.clock import wall_ms
from paylatch_streams.stopping import in_this_loop

_LOOPBACK: Final = "127.0.0.1"
_TICK_S: Final = 0.05
_QUIET_TICK_S: Final = 0.5  # Nothing announces an order that comes as a file.
_QUIET_AFTER_S: Final = 10.0
_BACKLOG: Final = 1024

log = structlog.get_logger()


class BankSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PAYLATCH_", env_ignore_empty=True)

    data: Path
    bank_port: Annotated[int, Field(ge=1, le=65535)]
    bank_secret: SecretStr
    bank_callback_url: Annotated[str, Field(pattern=r"^https?://")] | None = None
    bank_key_retention_s: Seconds = 86400
    bank_can_cancel: bool = True
    bank_enforces_deadline: bool = True


def serve() -> None:
    """Serves until SIGTERM or SIGINT, as the `PAYLATCH_*` variables say."""
    settings, stop = read_settings(), threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    serve_until(settings, stop)


def serve_until(settings: BankSettings, stop: threading.Event) -> None:
    try:
        listener = socket.create_server((_LOOPBACK, settings.bank_port), backlog=_BACKLOG)
    except OSError as error:
        raise SystemExit(f"PAYLATCH_BANK_PORT: {error.strerror}") from None
    rules = BankRules(
        key_retention_ms=to_milliseconds(settings.bank_key_retention_s),
        can_cancel=settings.bank_can_cancel,
        enforces_deadline=settings.bank_enforces_deadline,
    )

    async def until_stopped() -> None:
        log.info("bank_listening", port=settings.bank_port)
        secret, callback_url = settings.bank_secret.get_secret_value(), settings.bank_callback_url
        await _run(listener, settings.data, rules, secret, callback_url, in_this_loop(stop))

    with listener:
        asyncio.run(until_stopped())


@contextmanager
def running_bank(
    data: Path,
    rules: BankRules = KEEPS_KEYS,
    *,
    secret: str | None = None,
    callback_url: str | None = None,
) -> Iterator[SandboxClient]:
    """Runs a bank in a thread. The client has its `url` and `secret`."""
    bank_secret = secret or "whsec_" + base64.b64encode(secrets.token_bytes(24)).decode()
    started: Future[tuple[asyncio.AbstractEventLoop, asyncio.Event]] = Future()

    async def until_stopped(listener: socket.socket) -> None:
        stop = asyncio.Event()
        announce = partial(started.set_result, (asyncio.get_running_loop(), stop))
        await _run(listener, data, rules, bank_secret, callback_url, stop, announce)

    with (
        socket.create_server((_LOOPBACK, 0), backlog=_BACKLOG) as listener,
        ThreadPoolExecutor(1, "sandbox-bank") as thread,
    ):
        url = f"http://{_LOOPBACK}:{listener.getsockname()[1]}"
        ended = thread.submit(asyncio.run, until_stopped(listener))
        either: list[Future[Any]] = [started, ended]
        wait(either, return_when=FIRST_COMPLETED)
        if ended.done():
            ended.result()
        loop, stop = started.result()
        try:
            with SandboxClient(url, bank_secret) as client:
                yield client
        finally:
            if not ended.done():
                loop.call_soon_threadsafe(stop.set)
            ended.result()


async def _run(
    listener: socket.socket,
    data: Path,
    rules: BankRules,
    secret: str,
    callback_url: str | None,
    stop: asyncio.Event,
    on_listening: Callable[[], None] = lambda: None,
) -> None:
    """Joins the model to a disk, a clock and a network, until `stop` is set."""

    stirred = asyncio.Event()

    def after_request() -> None:
        stirred.set()
        commit()

    def commit() -> None:
        if not (changes := bank.books.changes):
            return
        stirred.set()
        store.save(changes)
        desk.report(changes, wall_ms())
        for row in changes:
            if callbacks and isinstance(row, Payment) and not (row.forgotten or row.by_file):
                callbacks.announce(row)
        changes.clear()

    async with AsyncExitStack() as stack:
        store = stack.enter_context(closing(Store(data / "bank")))
        bank = Bank(rules, store.load())
        desk = SepaDesk(bank, data / "bank" / "sepa")
        if callbacks := Callbacks(callback_url, secret) if callback_url else None:
            stack.push_async_callback(callbacks.close)
        app = build_app(bank, secret, after_request, stop)
        runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=1)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        await web.SockSite(runner, listener, backlog=_BACKLOG).start()
        on_listening()
        stack.callback((stopping := asyncio.create_task(stop.wait())).cancel)
        stopping.add_done_callback(lambda _: stirred.set())
        stirred_at = time.monotonic()
        while not stop.is_set():
            bank.advance(wall_ms())
            desk.take_orders(wall_ms())
            commit()
            if stirred.is_set():
                stirred.clear()
                stirred_at = time.monotonic()
            if time.monotonic() - stirred_at < _QUIET_AFTER_S:
                await asyncio.sleep(_TICK_S)
            else:
                with suppress(TimeoutError):
                    await asyncio.wait_for(stirred.wait(), _QUIET_TICK_S)


def read_settings() -> BankSettings:
    try:
        return BankSettings()
    except ValidationError as invalid:
        mistakes = (f"PAYLATCH_{str(e['loc'][0]).upper()}: {e['msg']}" for e in invalid.errors())
        raise SystemExit("\n".join(mistakes)) from None
