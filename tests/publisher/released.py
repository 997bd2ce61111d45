"""Runs the last release's Kafka client, whose unchanged modules and schemas are in a fixture."""

import json
import subprocess
import sys
from pathlib import Path

CLIENT = Path(__file__).parents[1] / "fixtures" / "released-kafka-client.zip"
_PROGRAM = """
import json, sys
sys.path.insert(0, {client!r})
given = json.load(sys.stdin)
{script}
ours = [module for name, module in sys.modules.items() if name.startswith("paylatch")]
assert ours and all(module.__file__.startswith({client!r}) for module in ours), ours
json.dump(answer, sys.stdout)
"""


def run_released(script, **given):
    """The script finds its input in `given`, and leaves its result in `answer`."""
    command = [sys.executable, "-c", _PROGRAM.format(client=str(CLIENT), script=script)]
    done = subprocess.run(
        command, input=json.dumps(given), capture_output=True, text=True, timeout=90, check=False
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
