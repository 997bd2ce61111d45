"""The real core and the x402 rail meet what can become of a signature, on a real chain."""

import time

import pytest
from msgspec.structs import replace

from paylatch_schemas import commands as c
from paylatch_schemas.settling import Evidence
from paylatch_schemas.times import format_time
from paylatch_services.rails.wallet import CourierKey
from tests.core.harness import ANNA, SETTLER, bearer
from tests.core.purchases import TILL, WALLET_FUNDING, Shop
from tests.rails.x402_bench import Purchase, opened
from tests.waiting import eventually

PRICE = 100_000


class Story:
    """One purchase, up to the moment when its signature is out."""

    def __init__(self, bench, wallet):
        self.bench, self.chain, self.wallet = bench, bench.chain, wallet
        self.shop = Shop(format_time(time.time_ns() // 1_000_000), bench.rail.profile)
        self.shop.open_account(funding=(WALLET_FUNDING,))
        self.shop.add_agent("ops", payees=())
        self.shop.enrol(ANNA)
        courier, proposal = CourierKey(), self.shop.purchase("a")
        checkout = replace(proposal.checkout, courier_key=courier.public)
        self.shop.do(replace(proposal, checkout=checkout), bearer("ops"))
        order, answer = self.work()
        self.purchase = Purchase(order, courier)
        self.signed = courier.unseal(answer.sealed, order.key)

    def work(self):
        job = self.shop.next_job()
        answer = getattr(self.bench, job.action)(job.order)
        evidence = Evidence(job.action, "chain", job.order.key, answer, job.permit)
        self.shop.do(c.ReportEvidence(evidence), SETTLER, account=None)
        return job.order, answer

    def spend(self):
        return self.bench.spend(self.purchase, self.signed)


def spent_late(story):
    story.chain.skip_time(30)
    story.chain.finalize()
    eventually(lambda: story.work()[1].result == "pending")
    story.spend()


def never_spent(story):
    pass


def cancelled(story):
    story.chain.cancel(story.wallet, story.signed.nonce)


def reorganized_away(story):
    transaction = story.spend()
    assert story.work()[1].result == "pending"
    story.chain.undo(transaction)


def reorganized_and_spent_again(story):
    reorganized_away(story)
    story.spend()


def spent_before_the_node_died(story):
    story.spend()
    with story.chain.down():
        assert story.work()[1].result == "no_answer"


@pytest.mark.parametrize(
    ("befall", "ending"),
    [
        (spent_late, "settled"),
        (never_spent, "failed: signature_expired"),
        (cancelled, "failed: signature_cancelled"),
        (reorganized_away, "failed: signature_expired"),
        (reorganized_and_spent_again, "settled"),
        (spent_before_the_node_died, "settled"),
    ],
)
def test_a_purchase_ends_as_the_balances_say(manual_chain, befall, ending):
    wallet = manual_chain.new_wallet(PRICE)
    with opened(manual_chain, wallet) as bench:
        story = Story(bench, wallet)

        befall(story)
        manual_chain.skip_time(61)
        manual_chain.finalize()
        bench.outcome(story.purchase.order)
        story.work()

    assert (story.shop.status("a"), story.shop.case("a")) == (ending, None)
    assert len(story.shop.payment("a").attempts) == 1
    paid = PRICE if ending == "settled" else 0
    balances = [manual_chain.balance_of(each) for each in (TILL, wallet.address)]
    assert balances == [paid, PRICE - paid]
