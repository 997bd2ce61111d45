"""Runs the command line in this process, as a shell would see it."""

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

import pytest

from paylatch.cli import main


class Ran(NamedTuple):
    code: int
    out: str
    err: str


def run(*args: object, typed: str = "") -> Ran:
    stdin = io.TextIOWrapper(io.BytesIO(typed.encode()), "utf-8")
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with (
        patch.object(sys, "stdin", stdin),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as exited,
    ):
        main([str(arg) for arg in args])
    return Ran(exited.value.code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


def ok(*args: object, typed: str = "") -> str:
    ran = run(*args, typed=typed)
    assert ran.code == 0, ran
    return ran.out.strip()


def as_json(*args: object):
    return json.loads(ok(*args, "--json"))


def refused(*args: object, typed: str = "") -> str:
    ran = run(*args, typed=typed)
    assert (ran.code, ran.out) == (1, ""), ran
    return ran.err
