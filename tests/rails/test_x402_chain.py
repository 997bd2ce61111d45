"""What the x402 rail signs, and what it concludes from a real chain."""

import time

import pytest
from msgspec.structs import replace

from paylatch_schemas.settling import Answer
from tests.rails.x402_bench import PRICE, RECIPIENT, opened
from tests.rails.x402_node import API_KEY, refusal, relaying
from tests.waiting import eventually

NONCE = "0x" + "7" * 64
STRANGER = "0x" + "6b" * 20
DAY_S = 86_400


@pytest.fixture
def wallet(chain):
    return chain.new_wallet(10 * PRICE)


@pytest.fixture
def relay(chain):
    with relaying(chain) as running:
        yield running


@pytest.fixture
def bench(chain, wallet, relay):
    with opened(chain, wallet, rpc_url=relay.url) as opened_bench:
        yield opened_bench


def paid(bench, **fields):
    purchase = bench.purchase(**fields)
    bench.spend(purchase, bench.sign(purchase))
    bench.chain.finalize()
    return purchase


def as_lookup(order, restored_at_s):
    return replace(order, checkout=None, restored_at_ms=int(restored_at_s * 1000))


@pytest.mark.parametrize(
    ("fields", "answer"),
    [
        ({"amount": 11 * PRICE}, Answer("failed", reason="insufficient_funds")),
        ({"life_s": 5}, Answer("not_run", reason="the signature's deadline is too near")),
        ({"life_s": 120}, Answer("not_run", reason="the signature would outlive signature_life_s")),
    ],
)
def test_nothing_is_signed_that_could_not_be_used(bench, fields, answer):
    assert bench.send(bench.purchase(**fields).order) == answer


def test_an_order_that_is_no_purchase_or_has_no_wallet_fails(bench):
    order = bench.purchase().order

    assert bench.send(replace(order, checkout=None)) == Answer("failed", reason="not_a_purchase")
    assert bench.send(replace(order, source="old")) == Answer("failed", reason="unknown_wallet")


def test_nothing_is_signed_after_the_permit(bench):
    answer = bench.run(bench.rail.send(bench.purchase().order, not_after_ms=1))

    assert answer == Answer("not_run", reason="the permit lapsed")


def test_a_sellers_nonce_is_signed_for_one_purchase(chain, wallet, bench):
    first, second = bench.purchase(nonce=NONCE), bench.purchase(nonce=NONCE)
    signed = bench.sign(first)
    taken = Answer("not_run", reason="the seller gave this nonce to another purchase")
    assert bench.send(second.order) == taken

    bench.spend(first, signed)

    with opened(chain, wallet) as another_settler:
        used = Answer("not_run", reason="the seller's nonce is already used")
        assert another_settler.send(second.order) == used


def test_a_key_that_has_paid_is_not_signed_again(bench):
    first = paid(bench)

    answer = bench.send(bench.purchase(key=first.order.key).order)

    assert (answer.result, answer.amount_minor, answer.sealed) == ("succeeded", PRICE, None)


@pytest.mark.parametrize(("to", "amount"), [(RECIPIENT, PRICE - 1), (STRANGER, PRICE)])
def test_our_nonce_on_other_terms_proves_nothing(chain, wallet, bench, to, amount):
    purchase = bench.purchase()
    chain.spend(*chain.authorize(wallet, to, amount, nonce=purchase.nonce))
    chain.transfer(wallet, RECIPIENT, PRICE)
    chain.finalize()

    answer = bench.outcome(purchase.order)

    assert (answer.result, answer.provider_ref) == ("succeeded", None)
    assert answer.message.endswith(f"paid {amount} units to {to}")


def test_a_node_of_another_chain_is_not_believed(chain, wallet):
    with opened(chain, wallet, chain_id=8453) as bench:
        order, why = bench.purchase().order, f"the node is on chain {chain.chain_id}, not 8453"

        assert bench.send(order) == Answer("not_run", reason=why)
        assert (
            bench.inquire(order) == bench.run(bench.rail.probe()) == Answer("no_answer", reason=why)
        )


def test_a_dead_node_proves_nothing_but_that_nothing_was_signed(bench, relay):
    relay.shutdown()
    relay.server_close()
    order, why = bench.purchase().order, "could not connect to the node"

    assert bench.send(order) == Answer("not_run", reason=why)
    assert bench.inquire(order) == Answer("no_answer", reason=why)


def changed_logs(**fields):
    return lambda _, logs: {"result": [log | fields for log in logs]}


def without_transfers(params, logs):
    return {"result": [] if "blockHash" in params[0] else logs}


@pytest.mark.parametrize(
    ("method", "fault"),
    [
        ("eth_call", refusal),
        ("eth_call", lambda *_: {"result": "0x"}),
        ("eth_call", lambda *_: {"result": None}),
        ("eth_call", lambda *_: {"result": "0x" + "f" * 64}),
        ("eth_call", lambda *_: [API_KEY]),
        ("eth_getBlockByNumber", lambda *_: {"result": None}),
        ("eth_getBlockByNumber", lambda _, block: {"result": block | {"hash": NONCE}}),
        ("eth_getLogs", refusal),
        ("eth_getLogs", lambda *_: {"result": []}),
        ("eth_getLogs", without_transfers),
        ("eth_getLogs", changed_logs(removed=True)),
        ("eth_getLogs", changed_logs(address=STRANGER)),
        ("eth_getLogs", changed_logs(data="0x")),
    ],
)
def test_an_odd_answer_of_the_node_is_no_answer(bench, relay, method, fault):
    order = paid(bench).order
    # By now an unused nonce would have expired, so a careless reading would say `failed`.
    order = replace(order, checkout=replace(order.checkout, valid_before_s=int(time.time()) - 5))
    relay.faults[method] = fault

    answer = bench.inquire(order)

    assert (answer.result, API_KEY in answer.reason) == ("no_answer", False)
    relay.faults.clear()
    eventually(lambda: bench.inquire(order).provider_ref)


def test_a_purchase_in_flight_outlasts_a_change_of_key_and_token(chain, bench):
    order = paid(bench).order

    with opened(chain, chain.new_wallet(PRICE), asset=STRANGER) as changed:
        assert changed.outcome(order).provider_ref is not None
        unsigned = bench.purchase().order
        assert changed.send(unsigned).reason == "the wallet has changed since the permit"
    with opened(chain, chain.new_wallet(0), chain_id=8453) as moved:
        assert moved.inquire(order).reason.endswith("which this rail has left")


def test_a_lookup_waits_until_no_lost_signature_can_be_spent(bench):
    order = bench.purchase().order
    bench.chain.finalize()

    assert bench.look_up(as_lookup(order, time.time() - 30)).result == "no_answer"
    assert bench.look_up(as_lookup(order, time.time() - 90)).result == "not_found"


def test_a_lookup_asks_about_the_journals_wallet_and_the_present_one(chain, bench):
    lookup = as_lookup(paid(bench).order, time.time() - 90)

    with opened(chain, chain.new_wallet(0)) as changed:
        assert changed.look_up(lookup).result == "succeeded"
        other = changed.rail.profile.wallet_named("main")
    assert bench.look_up(replace(lookup, wallet=other)).result == "succeeded"


def test_old_logs_are_found_within_a_providers_limit(manual_chain):
    def at_most_20_blocks(params, logs):
        first, last = (int(params[0].get(end, "0x0"), 16) for end in ("fromBlock", "toBlock"))
        return refusal() if last - first >= 20 else {"result": logs}

    chain, wallet = manual_chain, manual_chain.new_wallet(PRICE)
    with relaying(chain) as relay, opened(chain, wallet, rpc_url=relay.url, log_blocks=32) as bench:
        relay.faults["eth_getLogs"] = at_most_20_blocks
        withdrawn = bench.purchase()
        spent = paid(bench)
        for _ in range(3):
            chain.skip_time(DAY_S)
            chain.mine(250)
        chain.cancel(wallet, withdrawn.nonce)
        chain.finalize()

        assert bench.inquire(spent.order).result == "succeeded"
        assert relay.asked.count("eth_getLogs") < 30
        # These two are far from where the search begins, so it takes several inquiries.
        assert eventually(lambda: bench.inquire(withdrawn.order).reason == "signature_cancelled")
        lookup = as_lookup(spent.order, time.time() + 3 * DAY_S)
        assert eventually(lambda: bench.look_up(lookup).provider_ref)


def test_only_money_that_left_is_among_a_wallets_transfers(chain, wallet, bench):
    async def outgoing():
        stretches = bench.rail.chain.outgoing(bench.rail.profile.wallet_named("main"), began_s)
        return [each async for stretch in stretches for each in stretch.transfers]

    began_s = chain.block_time()
    chain.transfer(wallet, STRANGER, 0)
    chain.mint(wallet.address, PRICE)
    chain.transfer(wallet, STRANGER, 7)
    purchase = paid(bench)

    found = [(each.recipient, each.amount_minor, each.nonce) for each in bench.run(outgoing())]

    assert found == [(STRANGER, 7, None), (RECIPIENT, PRICE, purchase.nonce)]


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({}, None),
        ({"chain_id": 8453}, "the node is on chain"),
        ({"asset": STRANGER}, "there is no contract"),
        ({"asset_name": "USD Coin"}, "another EIP-712 domain"),
    ],
)
def test_an_examination_names_the_wrong_setting(chain, wallet, changes, problem):
    with opened(chain, wallet, **changes) as bench:
        *earlier, last = bench.run(bench.rail.examine())

    assert {each.level for each in earlier} <= {"ok"}
    assert last.level == ("problem" if problem else "ok")
    assert (problem or f"{wallet.address}, and holds 0.1 USDC") in last.what
