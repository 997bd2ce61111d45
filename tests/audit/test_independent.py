"""What an auditor who distrusts our code would use: the RFC's vectors, and a short verifier."""

import ast
import json
import subprocess
import sys
from pathlib import Path

import pytest
import rfc8785

from paylatch_schemas.record import canonical
from tests.audit.journals import JOURNAL, forged

EXAMPLE = Path(__file__).parents[2] / "examples" / "verify_export.py"
HEAD = json.loads(JOURNAL[-1])["hash"]


def vector(shared_data, name):
    folder = shared_data / "audit" / "rfc8785"
    given, expected = (
        (folder / side / f"{name}.json").read_bytes() for side in ("input", "output")
    )
    return json.loads(given), expected


@pytest.mark.parametrize("name", ["arrays", "french", "structures", "unicode", "values", "weird"])
def test_the_reference_implementation_passes_the_vectors(shared_data, name):
    value, expected = vector(shared_data, name)

    assert rfc8785.dumps(value) == expected


@pytest.mark.parametrize("name", ["arrays", "unicode"])
def test_canonical_passes_the_vectors_with_ascii_keys_and_no_floats(shared_data, name):
    value, expected = vector(shared_data, name)

    assert canonical(value) == expected


def test_canonical_passes_the_text_and_literals_of_the_vector_with_floats(shared_data):
    value, expected = vector(shared_data, "values")

    assert expected.startswith(b'{"literals":%s,' % canonical(value["literals"]))
    assert expected.endswith(b',"string":%s}' % canonical(value["string"]))


@pytest.fixture
def example(tmp_path):
    def run(lines, *head):
        export = tmp_path / "audit.jsonl"
        export.write_bytes(b"\r\n".join(lines))
        command = [sys.executable, EXAMPLE, export, *head]
        return subprocess.run(command, capture_output=True, text=True)

    return run


def test_the_example_is_short_and_uses_none_of_our_code():
    source = EXAMPLE.read_text()
    imports = [n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.Import | ast.ImportFrom)]

    assert len(source.splitlines()) < 40
    assert [n.names[0].name for n in imports] == ["hashlib", "json", "sys", "rfc8785"]


def test_the_example_accepts_a_real_export(example):
    ran = example(JOURNAL, HEAD)

    assert ran.returncode == 0
    assert f"{len(JOURNAL)} entries is intact. Its head is {HEAD}" in ran.stdout


@pytest.mark.parametrize(
    ("lines", "why"),
    [
        ([line.replace(b"DE89", b"XX00") for line in JOURNAL], "Entry 2 does not match its hash"),
        (JOURNAL[:2] + JOURNAL[3:], "Entry 3 is out of place"),
        ([b'{"actor":"x",' + JOURNAL[0][1:]], "Entry 1 repeats a key"),
        ([JOURNAL[0], JOURNAL[1][:-9]], "Entry 2 is not a journal entry"),
        (forged(JOURNAL, lambda entries: entries[1].update(actor="x")), "No entry has the head"),
        ([], "no entries"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_example_refuses_an_edited_export(example, lines, why):
    ran = example(lines, HEAD)

    assert ran.returncode == 1
    assert why in ran.stderr
