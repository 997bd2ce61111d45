"""`paylatch serve ROLE`: one role, configured by `PAYLATCH_*` variables."""

import sys
from enum import StrEnum
from typing import Annotated, Final

import structlog
import typer
from pydantic import ValidationError

from paylatch_services.commands import roles
from paylatch_services.commands.mistakes import mistakes_in
from paylatch_streams.logs import configure_logging
from paylatch_streams.metrics import serve_metrics
from paylatch_streams.settings import Settings

_log: Final = structlog.get_logger()


class Role(StrEnum):
    GATEWAY = "gateway"
    LEDGER = "ledger"
    SETTLER = "settler"
    INTAKE = "intake"
    VIEWS = "views"
    PUBLISHER = "publisher"
    NOTARY = "notary"
    NOTIFY = "notify"
    WATCH = "watch"
    BANK = "bank"


def serve(role: Annotated[Role, typer.Argument(help="The role to run.")]) -> None:
    """Run one role against your own Kafka and Redis, set by PAYLATCH_* variables."""
    roles.prepare_process(role)
    try:
        settings = read_settings()
        configure_logging(role, settings.log_level)
        _open_metrics_port(role, settings)
        getattr(roles, f"serve_{role}")(settings)
    except roles.Misconfigured as error:
        if sys.stderr.isatty():
            print(f"paylatch serve {role}: {error}", file=sys.stderr)
        else:
            _log.critical("this role cannot start", cause=str(error))
        raise typer.Exit(2) from None
    except Exception:
        _log.critical("this role has crashed", exc_info=True)
        raise typer.Exit(1) from None


def _open_metrics_port(role: Role, settings: Settings) -> None:
    try:
        serve_metrics(role, settings)
    except OSError as error:
        raise roles.Misconfigured(
            f"PAYLATCH_METRICS_PORT: cannot listen on {settings.metrics_host}:"
            f"{settings.metrics_port}: {error.strerror}. Give each process a port of its own"
        ) from None


def read_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as invalid:
        raise roles.Misconfigured(mistakes_in(invalid)) from None
