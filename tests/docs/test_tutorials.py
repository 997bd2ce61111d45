"""The README and the tutorials, typed into a shell beside a real `paylatch dev`."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from paylatch_infra.ports import free_port
from tests.docs.pages import README, TUTORIALS, blocks_of, name_of
from tests.docs.transcripts import END_OF_STEP, WITH_CHAIN, first_missing_line, script_of, steps_of

pytestmark = pytest.mark.own_servers

WALKED = [README, *TUTORIALS]


def parts_of(page):
    """The blocks before the page starts the chain, and those from there on."""
    blocks = blocks_of(page)
    start = next((n for n, block in enumerate(blocks) if WITH_CHAIN in block.text), len(blocks))
    return blocks[:start], blocks[start:]


@pytest.fixture(scope="module")
def terminal(tmp_path_factory):
    with beside_dev(tmp_path_factory.mktemp("newcomer")) as shared:
        yield shared


@contextmanager
def beside_dev(folder, *options):
    """The folder and environment of a newcomer, who has `paylatch dev` running there."""
    env = {
        name: value
        for name, value in os.environ.items()
        if name == "PAYLATCH_CACHE" or not name.startswith("PAYLATCH_")
    }
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
    env["PAYLATCH_DEVICE_KEY"] = str(folder / "device.key")
    env["no_proxy"] = "127.0.0.1"
    terminal = {"cwd": folder, "env": env, "encoding": "utf-8", "stdout": subprocess.PIPE}
    with subprocess.Popen(
        ["paylatch", "dev", *options], stderr=subprocess.STDOUT, **terminal
    ) as dev:
        try:
            printed = ""
            while "Paylatch is ready" not in printed:
                line = dev.stdout.readline()
                assert line, f"`paylatch dev` stopped:\n{printed}"
                printed += line
            yield terminal
        finally:
            dev.terminate()
            dev.communicate()


@pytest.mark.parametrize("page", [page for page in WALKED if parts_of(page)[0]], ids=name_of)
def test_the_commands_print_what_the_page_shows(terminal, page):
    assert_prints_what_is_shown(terminal, parts_of(page)[0])


@pytest.mark.parametrize("page", [page for page in WALKED if parts_of(page)[1]], ids=name_of)
def test_the_commands_that_buy_print_what_the_page_shows(tmp_path, page):
    port = str(free_port())  # Another test, or the reader's own stack, may hold the usual one.
    blocks = [b._replace(text=b.text.replace(":8402", f":{port}")) for b in parts_of(page)[1]]

    with beside_dev(tmp_path, "--chain", "--seller-port", port) as terminal:
        assert_prints_what_is_shown(terminal, blocks)


def assert_prints_what_is_shown(terminal, blocks):
    steps = steps_of(blocks)

    shell = subprocess.run(["bash", "-c", script_of(steps)], **terminal)

    *outputs, unfinished = shell.stdout.split(END_OF_STEP)
    assert shell.returncode == 0, f"{steps[len(outputs)].commands}\nfailed with:\n{unfinished}"
    assert any(step.shown for step in steps)
    for step, printed in zip(steps, outputs, strict=True):
        missing = first_missing_line(step.shown, printed)
        assert missing is None, f"{step.commands}\ndid not print {missing!r}, but:\n{printed}"
