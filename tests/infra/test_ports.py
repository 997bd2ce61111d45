"""Two stacks that start at once must not choose the same port."""

import subprocess
import sys

from paylatch_infra import ports

CHOOSE = """
import sys
from paylatch_infra import ports
ports._CANDIDATES = [int(sys.argv[1])] * 999 + [*range(15_000, 15_020)]
print(ports.free_port())
"""


def test_a_port_that_is_chosen_and_not_yet_bound_is_given_to_no_other_process():
    ours = ports.free_port()

    theirs = subprocess.check_output([sys.executable, "-c", CHOOSE, str(ours)], text=True)

    assert ports.is_free(ours) and int(theirs) != ours
