"""Where Kafka's tokens come from, and what happens while their source fails."""

import base64
import os
import time
from functools import partial
from types import SimpleNamespace

import pytest
from yarl import URL

from paylatch import PaylatchError
from paylatch.kafka import msk_iam
from paylatch_common import kafka_tokens
from paylatch_common.kafka_tokens import NoToken, TokenRefused, Tokens, from_file, from_issuer
from paylatch_infra.ports import LOOPBACK, free_port
from paylatch_streams.kafka.connection import Unavailable, connection_config, require_access
from paylatch_streams.settings import Settings
from tests.hosted.issuer import SECRET, Issuer


@pytest.fixture
def issuer():
    with Issuer(lifetime_s=600) as running:
        yield running


@pytest.fixture
def tokens(issuer):
    return Tokens(partial(from_issuer, f"{issuer.url}/token", "ledger", SECRET))


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(ahead_s=0, time=lambda: time.time() + clock.ahead_s)
    monkeypatch.setattr(kafka_tokens, "time", clock)
    return clock


def test_clients_share_a_token_until_half_its_life_is_over(issuer, tokens, clock):
    first = tokens.current()
    clock.ahead_s = 280
    assert (tokens.current(), issuer.issued["ledger"]) == (first, 1)
    clock.ahead_s, issuer.lifetime_s = 310, 1200
    assert tokens.current().expires_at > first.expires_at
    assert first.value not in repr(first)


def test_a_client_can_be_made_throughout_an_outage_of_the_issuer(issuer, tokens, clock, caplog):
    first = tokens.current()
    issuer.answer, clock.ahead_s = (503, {}), 700
    value, expires_at, *_ = tokens(None)
    assert (value, 0 < expires_at - clock.time() < 5) == (first.value, True)
    assert "could not be renewed" in caplog.text

    issuer.answer, issuer.lifetime_s, clock.ahead_s = None, 1200, 705
    assert tokens(None)[0] != first.value


@pytest.mark.parametrize(
    ("answer", "kind", "cause"),
    [
        ((400, {"error": "invalid_scope"}), TokenRefused, r"'ledger' \(invalid_scope\)"),
        ((403, {"error": "hush"}), TokenRefused, "HTTP 403"),
        ((200, ["hush"]), TokenRefused, "no access_token"),
        ((200, {"access_token": "hush"}), TokenRefused, "when its token expires"),
        ((200, {"access_token": "hush\x01", "expires_in": "60"}), TokenRefused, "characters"),
        ((429, {}), NoToken, "HTTP 429"),
    ],
)
def test_a_refusal_is_told_from_an_outage_and_quotes_no_secret(issuer, tokens, answer, kind, cause):
    issuer.answer = answer
    with pytest.raises(NoToken, match=cause) as failure:
        tokens.current()
    assert (failure.type, "hush" in str(failure.value)) == (kind, False)


def test_a_role_waits_for_an_issuer_that_is_down():
    nowhere = f"{LOOPBACK}:{free_port()}"
    client = {"kafka_user": "ledger", "kafka_password": SECRET}
    settings = Settings(kafka=nowhere, kafka_token_url=f"http://{nowhere}/token", **client)
    with pytest.raises(Unavailable, match="does not answer"):
        require_access(settings, timeout_s=1)


def test_a_token_file_is_read_again(issuer, clock, tmp_path):
    tokens = Tokens(partial(from_file, file := tmp_path / "token"))
    for clock.ahead_s in (0, 400):
        token = issuer.token("ledger", lifetime_s=600 + clock.ahead_s)
        file.write_text(f"{token}\r\n", "utf-8-sig")
        assert tokens.current().value == token


@pytest.fixture
def aws(monkeypatch, tmp_path):
    """Keeps the signer from this machine's own credentials, and from every metadata service."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "none"))
    return monkeypatch


@pytest.mark.slow
def test_amazons_signer_makes_the_token_for_roles_and_for_the_sdk(aws):
    aws.setenv("AWS_ACCESS_KEY_ID", "EXAMPLE")
    aws.setenv("AWS_SECRET_ACCESS_KEY", "hush")
    settings = Settings(kafka_tls=True, kafka_aws_region="eu-west-1")
    for config in (connection_config(settings), msk_iam("eu-west-1")):
        value, expires_at, *_ = config["oauth_cb"](None)
        signed = URL(base64.urlsafe_b64decode(value + "==").decode()).query
        assert signed["Action"] == "kafka-cluster:Connect"
        assert signed["X-Amz-Credential"].endswith("/eu-west-1/kafka-cluster/aws4_request")
        assert 800 < expires_at - time.time() <= 900
        assert config["sasl.mechanism"] == "OAUTHBEARER"


@pytest.mark.slow
def test_missing_aws_credentials_are_named(aws):
    with pytest.raises(PaylatchError, match="no AWS credentials"):
        msk_iam("eu-west-1")
