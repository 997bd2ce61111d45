import subprocess
import sys
from pathlib import Path

import pytest

from paylatch_infra.cache import cached
from paylatch_infra.errors import StackError

# Stops in the middle of its download until its stdin is closed.
FETCHING = """
import sys
from paylatch_infra.cache import cached
def fill(folder):
    (folder / sys.argv[1]).touch()
    print("downloading", file=sys.stderr, flush=True)
    sys.stdin.read()
print(*(file.name for file in cached("thing", fill).glob("*.jar")))
"""


@pytest.fixture(autouse=True)
def private_cache(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("PAYLATCH_CACHE", str(tmp_path / "cache"))


def start_fetching(jar: str, first_words: str) -> subprocess.Popen[str]:
    pipe = subprocess.PIPE
    argv = [sys.executable, "-c", FETCHING, jar]
    process = subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=pipe, text=True)
    assert process.stderr
    assert process.stderr.readline().startswith(first_words)
    return process


def test_two_first_runs_share_one_download() -> None:
    first = start_fetching("first.jar", "downloading")
    second = start_fetching("second.jar", "Waiting for another process")
    assert first.communicate()[0] == second.communicate()[0] == "first.jar\n"


def test_killed_download_is_discarded_and_done_again() -> None:
    with start_fetching("half.jar", "downloading") as interrupted:
        interrupted.kill()
    assert start_fetching("whole.jar", "downloading").communicate()[0] == "whole.jar\n"


def test_unusable_cache_names_the_way_out(tmp_path: Path) -> None:
    (tmp_path / "cache").write_text("a file, not a folder")
    with pytest.raises(StackError, match="PAYLATCH_CACHE"):
        cached("thing", lambda _: None)
