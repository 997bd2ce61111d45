"""Turns a page into a shell script, and holds what it prints against what the page shows.

- An `sh` block is run. Each command must exit with 0, or as its comment says: `# exits 3`.
- A `text` block is an excerpt of what the `sh` block before it prints. Its lines must come in
  that order, spacing does not count, and `…` stands for any text.
- Any other block is a file, and its first line is a comment with the file's name.
"""

import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass

from tests.docs.pages import Block

END_OF_STEP = "--- end of step ---"
WITH_CHAIN = "paylatch dev --chain"

# Commands that a page shows and its script leaves out, and why.
NOT_RUN = {
    "make demo": "tests/cli/test_demo.py runs the demo",
    "make test": "it runs this test",
    "make quick": "it runs a part of this suite",
    "make install": "it made the environment that the tests run in",
    ". .venv/bin/activate": "the shell is given that environment's PATH",
    "paylatch dev": "the fixture runs it, once for all pages",
    WITH_CHAIN: "the test runs it, in a new folder, for the blocks from there on",
    "sudo useradd --create-home agent": "it would change the machine",
    "sudo -u agent env PAYLATCH_URL=http://127.0.0.1:PORT PAYLATCH_TOKEN=$AGENT YOUR_AGENT": (
        "it needs that user, and the reader's own agent"
    ),
}

# Stop at the first failure, answer y to every question, and print in the terminal's order.
_PREAMBLE = "set -euo pipefail\nexec < <(yes 2>/dev/null) 2>&1\n"
_EXITS = re.compile(r"(.*?) +# exits (\d+)")


@dataclass
class Step:
    commands: str
    shown: str = ""


def steps_of(blocks: Iterable[Block]) -> list[Step]:
    steps: list[Step] = []
    for language, text in blocks:
        if language == "sh":
            steps.append(Step("\n".join(map(_as_run, text.splitlines()))))
        elif language == "text":
            steps[-1].shown += text
        else:
            name = re.match(r"# (\S+\.\w+)\n", text)
            assert name, f"This block is neither commands, output nor a named file:\n{text}"
            steps.append(Step(f"printf %s {shlex.quote(text)} > {name[1]}"))
    return steps


def script_of(steps: Iterable[Step]) -> str:
    return _PREAMBLE + "".join(f"{step.commands}\necho '{END_OF_STEP}'\n" for step in steps)


def without_comment(line: str) -> str:
    return line.partition(" #")[0].strip()


def first_missing_line(shown: str, printed: str) -> str | None:
    remaining = iter(_lines(printed))
    for line in _lines(shown):
        pattern = re.compile(".*".join(map(re.escape, line.split("…"))))
        if not any(map(pattern.fullmatch, remaining)):
            return line
    return None


def _as_run(line: str) -> str:
    if without_comment(line) in NOT_RUN:
        return ""
    if expected := _EXITS.fullmatch(line):
        return f"status=0; {expected[1]} || status=$?; test $status = {expected[2]}"
    return line


def _lines(text: str) -> list[str]:
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]
