"""How `make test` deals the tests out to its workers, and what the workers share."""

import gc
from collections.abc import Generator
from contextlib import ExitStack

import pytest

from tests.plugins.quick import is_quick, needs_servers

# Session fixtures that run a stack. All the tests of one go to one worker, so that it starts once.
SHARED_STACKS = ("rig", "bare_stack", "buying_stack", "stack")

_BROKER = pytest.StashKey[str]()
_OPEN_STACKS = pytest.StashKey[ExitStack]()


def pytest_configure(config: pytest.Config) -> None:
    config.stash[_OPEN_STACKS] = ExitStack()


def pytest_configure_node(node) -> None:
    """Runs in the process that starts the workers, and gives them all one broker."""
    config = node.config
    if config.getoption("quick"):
        return
    if _BROKER not in config.stash:
        from paylatch_infra.throwaway import throwaway_kafka

        config.add_cleanup((broker := ExitStack()).close)
        config.stash[_BROKER] = broker.enter_context(throwaway_kafka())
    node.workerinput["kafka"] = config.stash[_BROKER]


@pytest.fixture(scope="session")
def kafka(pytestconfig: pytest.Config) -> Generator[str]:
    """A real broker's `host:port`, shared by the whole run."""
    from paylatch_infra.throwaway import throwaway_kafka

    if _is_worker(pytestconfig):
        yield pytestconfig.workerinput["kafka"]
    else:
        with throwaway_kafka() as address:
            yield address


@pytest.fixture(scope="session")
def shared_stacks(pytestconfig: pytest.Config, kafka: str, redis_url: str) -> Generator[ExitStack]:
    """Enter each of `SHARED_STACKS` here. A worker then stops it after its last test."""
    with pytestconfig.stash[_OPEN_STACKS] as open_stacks:
        yield open_stacks


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(
    item: pytest.Function, nextitem: pytest.Function | None
) -> Generator[None]:
    try:
        return (yield)
    finally:
        # Even an idle stack takes a tenth of a core from the tests that follow.
        if _is_worker(item.config) and nextitem and _group_of(nextitem) != _group_of(item):
            item.config.stash[_OPEN_STACKS].close()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Function]) -> None:
    """A free worker takes the next group whole. The short ones come last, to fill the gaps."""
    if not _is_worker(config):
        return
    groups: dict[str, list[pytest.Function]] = {}
    for item in items:
        item.add_marker(pytest.mark.xdist_group(_group_of(item)))
        groups.setdefault(_group_of(item), []).append(item)

    def rank(name: str) -> tuple[bool, ...]:
        return (
            name in SHARED_STACKS,
            any(item.get_closest_marker("own_servers") for item in groups[name]),
            any(map(needs_servers, groups[name])),
            not all(map(is_quick, groups[name])),
        )

    items[:] = [item for name in sorted(groups, key=rank, reverse=True) for item in groups[name]]


def pytest_collection_finish() -> None:
    # Every module and test is in memory by now. The garbage collector need not walk them again.
    gc.freeze()


def _is_worker(config: pytest.Config) -> bool:
    return hasattr(config, "workerinput")


def _group_of(item: pytest.Function) -> str:
    """The shared stack that it uses, or else its module."""
    # A module may define a fixture of the same name, for a stack of its own.
    shared = [n for n in SHARED_STACKS if n in item.fixturenames and not hasattr(item.module, n)]
    if len(shared) > 1:
        raise pytest.UsageError(f"{item.nodeid} may use only one of {' and '.join(shared)}")
    return shared[0] if shared else f"{item.path.parent.name}.{item.path.stem}"
