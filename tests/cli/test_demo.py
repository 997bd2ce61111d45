import os
import subprocess
import sys


def test_the_demo_tells_its_story_and_leaves_nothing_behind(tmp_path):
    ran = subprocess.run(
        [sys.executable, "-m", "paylatch", "demo"],
        env={**os.environ, "TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )

    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert "All seven steps turned out as told." in ran.stdout
    assert "it settles by SEPA Instant" in " ".join(ran.stdout.split())
    assert list(tmp_path.iterdir()) == []
