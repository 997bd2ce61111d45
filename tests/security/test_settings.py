import pytest
from redis.connection import parse_url

from paylatch_services.commands.roles import Misconfigured
from paylatch_services.commands.serve import read_settings
from paylatch_streams.settings import Settings


@pytest.mark.parametrize("saved", [b"hush 1", b"hush 1\n", b"\xef\xbb\xbfhush 1\r\n"])
def test_a_secret_is_read_from_a_file_as_people_save_it(monkeypatch, tmp_path, saved):
    (file := tmp_path / "secret").write_bytes(saved)
    monkeypatch.setenv("PAYLATCH_REDIS_PASSWORD_FILE", str(file))
    assert parse_url(Settings().redis_url)["password"] == "hush 1"


def test_printed_settings_hold_no_secret():
    settings = Settings(redis="redis://:hush@127.0.0.1", kafka_user="u", kafka_password="hush")
    assert "hush" not in f"{settings} {settings!r}"


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"KAFKA_PASSWORD": "hush"}, "PAYLATCH_KAFKA_USER"),
        ({"KAFKA_USER": "u"}, "PAYLATCH_KAFKA_PASSWORD"),
        ({"KAFKA_MECHANISM": "PLAIN", "TRUSTED_NETWORK": ""}, "PAYLATCH_KAFKA_TLS"),
        ({"KAFKA_CA": __file__}, "PAYLATCH_KAFKA_TLS"),
        ({"KAFKA_TLS": "true", "KAFKA_CERT": __file__}, "PAYLATCH_KAFKA_KEY"),
        ({"KAFKA_TLS": "true", "KAFKA_CA": "missing.pem"}, "PAYLATCH_KAFKA_CA"),
        ({"REDIS": "redis://127.0.0.1", "REDIS_CA": __file__}, "rediss://"),
        ({"REDIS": "redis://user:hush/more@127.0.0.1"}, "redis://HOST:PORT"),
        ({"WEBHOOK_KEY_FILE": "hush"}, "no readable file"),
        ({"REDIS_PASSWORD_FILE": __file__, "REDIS_PASSWORD": "hush"}, "not both"),
    ],
)
def test_a_mistake_is_named_without_the_secret(monkeypatch, env, cause):
    for name, value in env.items():
        monkeypatch.setenv(f"PAYLATCH_{name}", value)
    with pytest.raises(Misconfigured, match=cause) as mistake:
        read_settings()
    assert "hush" not in str(mistake.value)
