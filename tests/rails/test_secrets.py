import json
import traceback

import pytest

from paylatch_services.rails import load_rails
from tests.rails.samples import SECRET


@pytest.fixture
def load(tmp_path):
    def load(secret):
        fields = {"kind": "http", "url": "http://127.0.0.1:9000", "secret": secret}
        (path := tmp_path / "rails.json").write_text(json.dumps({"bank": fields}))
        return load_rails(path)["bank"]

    return load


@pytest.mark.parametrize(
    "where", ["env:BANK_SECRET", "env: BANK_SECRET", "file:utf-8-sig", "file:utf-16"]
)
def test_a_secret_is_fetched_and_never_shown(load, tmp_path, monkeypatch, where):
    monkeypatch.setenv("BANK_SECRET", f"{SECRET}\n")
    for encoding in ("utf-8-sig", "utf-16"):
        (tmp_path / encoding).write_bytes(f"{SECRET}\r\n".encode(encoding))

    settings = load(where)

    assert settings.secret.get_secret_value() == SECRET
    assert SECRET not in f"{settings!r} {settings} {settings.model_dump_json()}"


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("env:NO_SUCH_SECRET", "the variable NO_SUCH_SECRET is not set"),
        ("env:SPOILT_SECRET", "'secret' is not valid"),
        (f"env:{SECRET}", "the variable that it names is not set"),
        ("file:absent.txt", "the file absent.txt cannot be read"),
        ("file:empty.txt", "the file empty.txt is empty"),
        ("file:spoilt.txt", "'secret' is not valid"),
        ("file:binary.txt", "cannot be read as text"),
        (f"file:{SECRET}", "the file that it names cannot be read"),
    ],
)
def test_a_secret_that_cannot_be_used_is_not_quoted(load, tmp_path, monkeypatch, where, message):
    monkeypatch.setenv("SPOILT_SECRET", f"{SECRET} x")
    (tmp_path / "empty.txt").write_text("\n")
    (tmp_path / "spoilt.txt").write_text(f"{SECRET}\nmore")
    (tmp_path / "binary.txt").write_bytes(SECRET.encode() + b"\xff")

    with pytest.raises(ValueError, match=message) as raised:
        load(where)

    assert SECRET[6:14] not in "".join(traceback.format_exception(raised.value))
