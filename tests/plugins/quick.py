"""Which tests `make quick` runs: all that need no server and are not marked `slow`."""

import re
import subprocess
import threading
from collections.abc import Generator

import pytest

SERVER_FIXTURES = {"kafka", "redis_url", "start_chain"}

_SERVER_COMMAND = re.compile(
    r"\bkafka\.(Kafka|tools)\b|/redis-server |/anvil |/playwright/driver/"
    r"|\bpaylatch (serve|dev|demo|drill)\b(?!.* --(help|list)\b)"
)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--quick", action="store_true", help="Leave out slow tests, and those that need a server."
    )


def needs_servers(item: pytest.Function) -> bool:
    """`fixturenames` is transitive, so a test that uses `stack` is seen to use `kafka`."""
    is_marked = item.get_closest_marker("own_servers") is not None
    return is_marked or not SERVER_FIXTURES.isdisjoint(item.fixturenames)


def is_quick(item: pytest.Function) -> bool:
    return not needs_servers(item) and item.get_closest_marker("slow") is None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item: pytest.Function) -> Generator[None, object, object]:
    """Fails a test that starts a server without saying so, under `make test` too."""
    with pytest.MonkeyPatch.context() as patch:
        if not needs_servers(item):
            patch.setattr(subprocess.Popen, "__init__", _popen_but_no_server)
        return (yield)


_popen = subprocess.Popen.__init__


def _popen_but_no_server(self, args, *more, **options) -> None:
    command = " ".join(map(str, args)) if isinstance(args, list | tuple) else str(args)
    # Another thread may be the supervisor of a shared stack, which outlives the test that began it.
    if _SERVER_COMMAND.search(command) and threading.current_thread().name != "supervisor":
        pytest.fail(
            "This test starts a server. Use a fixture such as `stack` or `kafka`, "
            f"or mark it `own_servers`. The command ends in: {command[-100:]}"
        )
    _popen(self, args, *more, **options)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Function]) -> None:
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=[item for item in items if not is_quick(item)])
        items[:] = filter(is_quick, items)
