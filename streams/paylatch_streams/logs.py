"""One log for a process, whoever writes to it: readable in a terminal, JSON lines anywhere else."""

import logging
import sys
import threading
from typing import Final

import structlog
from structlog.typing import Processor

_OURS: Final = logging.getLogger("paylatch")


def configure_logging(role: str, level: str = "info") -> None:
    """Libraries stay at `warning` or above, since below that they quote requests."""
    threshold = logging.getLevelNamesMapping()[level.upper()]
    describe: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        lambda _logger, _method, event: {"role": role, **event},
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,  # Never with locals, which may hold secrets.
    ]
    render: Processor = (
        structlog.dev.ConsoleRenderer()
        if sys.stderr.isatty()
        else structlog.processors.JSONRenderer()
    )
    structlog.configure(
        processors=[*describe, render],
        wrapper_class=structlog.make_filtering_bound_logger(threshold),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    libraries = logging.StreamHandler()
    libraries.setLevel(max(threshold, logging.WARNING))
    libraries.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            render, foreign_pre_chain=[structlog.stdlib.add_logger_name, *describe]
        )
    )
    logging.basicConfig(level=libraries.level, handlers=[libraries], force=True)
    _OURS.setLevel(threshold)


def log_what_python_prints() -> None:
    """Warnings, and exceptions that nothing catches."""

    def uncaught(failure: "threading.ExceptHookArgs | sys.UnraisableHookArgs") -> None:
        structlog.get_logger().error("an exception was not caught", exc_info=failure.exc_value)

    logging.captureWarnings(True)
    threading.excepthook = sys.unraisablehook = uncaught


def is_debugging() -> bool:
    """Far cheaper than a call to `debug` that writes nothing."""
    return _OURS.isEnabledFor(logging.DEBUG)
