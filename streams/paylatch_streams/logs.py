"""One log for a process, whoever writes to it: readable in a terminal, JSON lines anywhere else."""

import logging
import sys
import threading
from contextlib import suppress
from typing import Final, TextIO, cast
from weakref import WeakKeyDictionary

import structlog
from structlog.typing import Processor

_OURS: Final = logging.getLogger("paylatch")
_ROLES: Final[WeakKeyDictionary[threading.Thread, str]] = WeakKeyDictionary()


class _Stderr:
    """A full disk must cost only the lines that do not fit, and never the work that wrote them."""

    def write(self, text: str) -> None:
        with suppress(OSError):
            sys.stderr.write(text)

    def flush(self) -> None:
        with suppress(OSError):
            sys.stderr.flush()


_STDERR: Final = cast(TextIO, _Stderr())


def configure_logging(role: str, level: str = "info") -> None:
    """Libraries stay at `warning` or above, since below that they quote requests."""
    threshold = logging.getLevelNamesMapping()[level.upper()]
    describe: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        lambda _logger, _method, event: {"role": role_of_thread() or role, **event},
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
        logger_factory=structlog.WriteLoggerFactory(_STDERR),
    )

    def at_most_an_error(record: logging.LogRecord) -> bool:
        """`critical` calls a person. To librdkafka it is a failed client, which a role replaces."""
        if record.levelno > logging.ERROR:
            record.levelno, record.levelname = logging.ERROR, "ERROR"
        return record.levelno >= threshold

    libraries = logging.StreamHandler(_STDERR)
    libraries.addFilter(at_most_an_error)
    libraries.setLevel(max(threshold, logging.WARNING))
    libraries.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            render, foreign_pre_chain=[structlog.stdlib.add_logger_name, *describe]
        )
    )
    logging.basicConfig(level=libraries.level, handlers=[libraries], force=True)
    _OURS.setLevel(threshold)


def work_as(role: str) -> None:
    """In a process that roles share, says whose this thread is."""
    _ROLES[threading.current_thread()] = role


def role_of_thread() -> str:
    """Empty in a process that has only one role."""
    return _ROLES.get(threading.current_thread(), "") if _ROLES else ""


def pass_roles_on_to_new_threads() -> None:
    """Libraries start threads too, and before Python 3.14 no thread inherits a context."""
    start = threading.Thread.start

    def start_in_role(thread: threading.Thread) -> None:
        _ROLES[thread] = role_of_thread()
        start(thread)

    threading.Thread.start = start_in_role  # type: ignore[method-assign,assignment]


def log_what_python_prints() -> None:
    """Warnings, and exceptions that nothing catches."""

    def uncaught(failure: "threading.ExceptHookArgs | sys.UnraisableHookArgs") -> None:
        structlog.get_logger().error("an exception was not caught", exc_info=failure.exc_value)

    logging.captureWarnings(True)
    threading.excepthook = sys.unraisablehook = uncaught


def is_debugging() -> bool:
    """Far cheaper than a call to `debug` that writes nothing."""
    return _OURS.isEnabledFor(logging.DEBUG)
