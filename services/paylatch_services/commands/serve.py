"""`paylatch serve ROLE`: one role, configured by `PAYLATCH_*` variables."""

import logging
import sys
from enum import StrEnum
from typing import Annotated

import structlog
import typer
from pydantic import ValidationError

from paylatch_schemas.documents.errors import field_error
from paylatch_services.commands import roles
from paylatch_streams.settings import Settings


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
    configure_logging(role)
    try:
        getattr(roles, f"serve_{role}")(read_settings())
    except roles.Misconfigured as error:
        print(f"paylatch serve {role}: {error}", file=sys.stderr)
        raise typer.Exit(2) from None


def read_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as invalid:
        errors = map(field_error, invalid.errors())
        mistakes = "; ".join(f"PAYLATCH_{error.field.upper()}: {error.detail}" for error in errors)
        raise roles.Misconfigured(mistakes) from None


def configure_logging(role: str) -> None:
    """Readable in a terminal, JSON lines anywhere else."""
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(name)s %(message)s")
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            lambda _logger, _method, event: {"role": role, **event},
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.format_exc_info,  # Never with locals, which may hold secrets.
            structlog.dev.ConsoleRenderer()
            if sys.stderr.isatty()
            else structlog.processors.JSONRenderer(),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
