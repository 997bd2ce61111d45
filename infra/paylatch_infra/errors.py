"""The one error that the local stack raises."""

from pathlib import Path

TAIL_LINES = 20
TAIL_BYTES = 8192


class StackError(Exception):
    """Something could not be fetched or started. The message is meant for a person."""


def tail(output: bytes) -> str:
    """The end of a program's output, indented to sit inside a message."""
    lines = output[-TAIL_BYTES:].decode(errors="replace").splitlines()[-TAIL_LINES:]
    return "\n".join(f"    {line}" for line in lines or ["(nothing)"])


def log_tail(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - TAIL_BYTES))
        return f"The end of {log}:\n{tail(file.read())}"
