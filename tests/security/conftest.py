import logging

import pytest
import structlog

from paylatch.cli import main


@pytest.fixture
def paylatch(monkeypatch, capsys):
    """Runs a command in this process, and gives its exit code and all that it printed."""

    def run(*words, **env):
        logging_before, handlers = structlog.get_config(), logging.root.handlers[:]
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as exited:
            for name, value in env.items():
                patch.setenv(name, value)
            main(words)
        structlog.configure(**logging_before)
        logging.root.handlers[:] = handlers
        return exited.value.code or 0, "".join(capsys.readouterr())

    return run
