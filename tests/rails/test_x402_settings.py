"""An x402 rail in the rails file, and the keys that only a settler reads."""

import json

import pytest
from eth_account import Account

from paylatch_services.commands.roles import Misconfigured, serve_settler
from paylatch_services.rails import load_rails
from paylatch_services.rails.x402 import settings, signing
from paylatch_streams.settings import Settings
from tests.cli import terminal

KEY = "0x" + "4c" * 32
PRESET = {
    "network": "base",
    "rpc_url": "https://node.example/k3y",
    "wallets": "{main: env:THE_KEY}",
}


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.delenv("THE_KEY", raising=False)

    def written(**fields):
        lines = (f"  {name}: {value}\n" for name, value in (PRESET | fields).items() if value)
        (path := tmp_path / "rails.yaml").write_text("base:\n  kind: x402\n" + "".join(lines))
        return path

    return written


def test_a_preset_needs_only_a_node_and_a_wallet_and_opens_without_the_key(write):
    loaded = load_rails(write())["base"]
    rail = loaded.open("base")

    assert loaded.token == (8453, "0x833589fcd6edb6e08f4c7c32d4f71b54bda02913", "USD Coin", "2")
    assert (rail.profile.lingers_ms, rail.profile.case_after_ms) == (60_000, 7_200_000)
    assert (rail.limits().currencies, rail.limits().has_refunds) == (("USDC",), False)
    assert rail.check_source("main") == "main"
    with pytest.raises(ValueError, match="one of the rail's wallets: main"):
        rail.check_source("other")
    with pytest.raises(ValueError, match="'origins'"):
        rail.check_destination("0x" + "5e" * 20)


def test_yaml_does_not_take_an_address_or_a_key_for_a_number(write):
    asset = "0x" + "0" * 38 + "12"
    fields = {"chain_id": 5, "asset": asset, "asset_name": "USDC", "asset_version": 2}
    loaded = load_rails(write(network=None, wallets=f"{{main: {KEY}}}", **fields))["base"]
    rail = loaded.open("base")

    rail.load_keys()

    assert rail.profile.wallet_named("main").address == Account.from_key(KEY).address.lower()
    assert loaded.token == (5, asset, "USDC", "2")
    assert KEY[2:] not in repr(loaded) and "k3y" not in repr(loaded)


@pytest.mark.parametrize(
    ("fields", "mistake"),
    [
        ({"chain_id": 1}, "on base, 'chain_id' is 8453"),
        ({"network": "mainnet"}, "'network' is not valid"),
        ({"network": None}, "'chain_id' is missing"),
        ({"rpc_url": "http://node.example/k3y"}, "use https://"),
        ({"rpc_url": "wss://node.example/k3y"}, "'rpc_url' is not valid"),
        ({"wallets": KEY}, "'wallets' is not valid"),
        ({"wallets": "{}"}, "'wallets' is not valid"),
        ({"wallets": f"{{main:{KEY}}}"}, "'wallets' is not valid"),
        ({"wallets": f"{{{KEY}: main}}"}, "name each wallet"),
        ({"signature_life_s": 301}, "from 10 to 300"),
        ({"currency": "EUR"}, 'set it to "USDC"'),
    ],
)
def test_a_mistake_is_named_and_no_secret_is_quoted(write, fields, mistake):
    with pytest.raises(ValueError, match=mistake) as raised:
        load_rails(write(**fields))

    assert "4c4c4c" not in str(raised.value) and "k3y" not in str(raised.value)


@pytest.mark.parametrize(
    ("key", "cause"),
    [
        ("env:THE_KEY", "the variable THE_KEY is not set"),
        ("file:main.key", "the file main.key cannot be read"),
        (KEY[:-1], "it is not a private key"),
        ("0x" + "f" * 64, "it is not a private key"),
    ],
)
def test_a_settler_refuses_to_start_without_a_key(write, key, cause):
    with pytest.raises(Misconfigured, match=f"rail 'base': wallet 'main': {cause}") as raised:
        serve_settler(Settings(rails=write(wallets=f"{{main: '{key}'}}")))

    assert "4c4c4c" not in str(raised.value)


def test_deeply_nested_json_cannot_crash_a_process_that_signs():
    with pytest.raises(RecursionError):
        json.loads("[" * 20_000)


def test_a_missing_extra_is_named(write, monkeypatch):
    monkeypatch.setattr(settings, "find_spec", lambda _: None)

    with pytest.raises(ValueError, match=r"paylatch\[x402\]"):
        load_rails(write())["base"].open("base")


def test_the_commands_that_try_a_payment_say_what_to_use_instead(write):
    money = ("--source", "main", "--destination", "0x1", "--currency", "USDC", "--yes")

    for command in (("check", write(), "base"), ("try", "base", "--rails", write())):
        assert "`paylatch doctor`" in terminal.refused("rail", *command, *money)


def test_the_specifications_example_recovers_to_its_payer(write):
    token = load_rails(write(network="base-sepolia"))["base"].token
    payer = "0x857b06519E91e3A54538791bDbb0E22373e36b66"
    message = signing.authorization(
        token,
        payer,
        "0x209693Bc6afc0C5328bA36FaF03C514EF312287C",
        10000,
        "0xf3746613c2d920b5fdabc0856f2aeb2d4f88ee6037b8cc5d04a71a4462f13480",
        valid_before_s=1740672154,
        valid_after_s=1740672089,
    )
    signature = (
        "0x2d6a7588d6acca505cbf0d9a4a227e0c52c6c34008c8e8986a128325976417"
        "3608a2ce6496642e377d6da8dbbf5836e9bd15092f9ecab05ded3d6293af148b571c"
    )

    assert Account.recover_message(message, signature=signature) == payer
