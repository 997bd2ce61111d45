import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SKIPS_WHEN_RUN = "def test_it(): pytest.skip('no reason')"
SKIPS_WHEN_COLLECTED = "pytest.importorskip('absent')"


@pytest.mark.parametrize(
    ("ci", "source", "outcome"),
    [
        ("", SKIPS_WHEN_RUN, "1 skipped"),
        ("true", SKIPS_WHEN_RUN, "1 failed"),
        ("true", SKIPS_WHEN_COLLECTED, "1 error"),
        ("true", f"@pytest.mark.needs_docker\n{SKIPS_WHEN_RUN}", "1 skipped"),
        ("true", f"@pytest.mark.needs_credentials\n{SKIPS_WHEN_RUN}", "1 skipped"),
    ],
)
def test_only_an_excused_test_may_skip_in_ci(
    tmp_path: Path, ci: str, source: str, outcome: str
) -> None:
    shutil.copy(Path(__file__).parents[1] / "conftest.py", tmp_path)
    (tmp_path / "test_sample.py").write_text(f"import pytest\n{source}\n")
    run = subprocess.run(
        [sys.executable, "-m", "pytest"],
        cwd=tmp_path,
        env={**os.environ, "CI": ci},
        capture_output=True,
        text=True,
    )
    assert outcome in run.stdout
    assert (run.returncode == 0) == (outcome == "1 skipped")
