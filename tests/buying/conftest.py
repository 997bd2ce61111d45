"""A stack with an x402 rail on the real chain, and accounts that buy through it."""

import json

import pytest

from tests.buying.buyers import SIGNATURE_LIFE_S, WALLETS, Buyer
from tests.buying.stalls import Stall


@pytest.fixture(scope="session")
def buying_stack(start_stack, shared_stacks, chain, seller, tmp_path_factory):
    """Its rail is `chain`. Start again what you stop in it."""
    from paylatch_infra.chain import Wallet

    wallets = {f"w{number}": Wallet.create() for number in range(WALLETS)}
    rail = {
        **chain.rail_settings(wallets),
        "signature_life_s": SIGNATURE_LIFE_S,
        "inquire_after_s": 0.5,
    }
    rails = tmp_path_factory.mktemp("buying") / "rails.json"
    rails.write_text(json.dumps({"chain": rail}))
    stack = start_stack(rails, extras=("notary",), PAYLATCH_FETCH_ALLOW="127.0.0.1")
    stack.unused_wallets = wallets
    return shared_stacks.enter_context(stack)


@pytest.fixture
def new_buyer(buying_stack, chain, seller):
    """Makes an account with a wallet of its own. Keywords change its agent's policy."""

    def make(**policy):
        return Buyer(buying_stack, chain, **{"origins": [seller.url], **policy})

    return make


@pytest.fixture
def buyer(new_buyer):
    return new_buyer()


@pytest.fixture
def stall(seller):
    """A seller that a test can script, in front of the official one."""
    with Stall(seller.url) as running:
        yield running
