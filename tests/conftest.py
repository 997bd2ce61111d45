"""What all tests share. Heavy imports wait inside fixtures, so that pure tests start at once.

The fixtures `kafka`, `shared_data` and `shared_exports` come from `tests/plugins`.
"""

import os
from collections.abc import Iterator

import pytest
from hypothesis import settings

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


@pytest.fixture(scope="session", autouse=True)
def _own_environment(tmp_path_factory):
    """The shared broker has no passwords. A stack that runs its own broker ignores that setting."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PAYLATCH_TRUSTED_NETWORK", "true")
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("user-state")))
        yield


@pytest.fixture(scope="session", autouse=True)
def _commands_keep_to_their_rows():
    from tests.core.declared import hold_commands_to_their_rows

    with pytest.MonkeyPatch.context() as patch:
        hold_commands_to_their_rows(patch)
        yield


@pytest.fixture(scope="session")
def redis_url() -> Iterator[str]:
    """A real Redis server's URL, shared by the whole run."""
    from paylatch_infra.throwaway import throwaway_redis

    with throwaway_redis() as url:
        yield url


@pytest.fixture(scope="session")
def new_cluster(kafka):
    """Makes one shard's topics on the shared broker, with no role running."""
    from paylatch_streams.kafka.cluster import Cluster
    from paylatch_streams.settings import Settings

    def make(**settings):
        prefix = f"test-{os.urandom(4).hex()}"
        return Cluster(Settings(kafka=kafka, topic_prefix=prefix, shards=1, **settings))

    return make


@pytest.fixture(scope="session")
def start_stack(kafka, redis_url, tmp_path_factory):
    """Makes a stack with topics of its own, on the shared broker. Enter it with `with`."""
    from tests.stacks import ThrowawayStack

    def make(rails=None, extras=("views",), **env):
        data = tmp_path_factory.mktemp("stack")
        shared = {"PAYLATCH_KAFKA": kafka, "PAYLATCH_REDIS": redis_url, "PAYLATCH_SHARDS": "2"}
        prefix = {"PAYLATCH_TOPIC_PREFIX": f"test-{os.urandom(4).hex()}"}
        return ThrowawayStack(data, rails=rails, extras=extras, env={**shared, **prefix, **env})

    return make


@pytest.fixture(scope="session")
def stack(start_stack, shared_stacks):
    """Every role and the sandbox bank, shared by the whole run. Break nothing in it."""
    from paylatch_services.commands.dev_stack import EXTRA_ROLES

    return shared_stacks.enter_context(
        start_stack(extras=EXTRA_ROLES, PAYLATCH_FETCH_ALLOW="127.0.0.1")
    )


@pytest.fixture(scope="session")
def bare_stack(start_stack, shared_stacks):
    """No optional role, one shard, and no webhook to loopback. Start again what you stop in it."""
    bare = start_stack(extras=(), PAYLATCH_SHARDS="1", PAYLATCH_WEBHOOK_ALLOW="")
    return shared_stacks.enter_context(bare)
