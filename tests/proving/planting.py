"""What the tests of planted bugs share."""

import re

from paylatch_services.proving.simulator.run import simulate


def assert_is_caught(seed, cause):
    failure = simulate(12_000, seed).failure

    assert failure is not None, "the simulator found nothing"
    assert re.match(cause, failure.cause), failure.cause
