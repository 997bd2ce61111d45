"""Purchases in a journal that lost its tail, beside a chain that did not."""

import pytest

from paylatch_schemas import commands as c
from paylatch_schemas.books import StatementLine
from paylatch_streams.core.cases.findings import finding_statement
from tests.core.harness import DAY, HOUR, MINUTE, bearer, refusal
from tests.core.purchases import NONCE, OTHER_NONCE, Shop
from tests.core.test_restoring import restore

ASKED = "awaiting_approval: possible_duplicate"


@pytest.fixture
def shop():
    return Shop.ready(approval_ttl_s=7 * 86_400)


def reconcile_every_day(shop):
    shop.advance(DAY)
    for funding in ("main", "wallet"):
        shop.do(c.NoteStatement(funding, "2026-03-01", "2026-03-10"))


def test_a_lost_purchase_is_found_by_its_key_and_known_to_be_undelivered(shop):
    backed_up = shop.seq
    key = shop.buy("a").order.key
    restore(shop, backed_up)
    shop.fetch("a")

    order = shop.work("inquire", "succeeded").order

    assert (order.key, order.checkout, order.restored_at_ms) == (key, None, shop.now_ms)
    assert (shop.status("a"), shop.case("a"), shop.sent()) == ("settled", None, [])
    assert shop.fetch("b", path="/a") == ASKED


@pytest.mark.parametrize("meanwhile", ["pending", "no_answer"])
def test_nothing_is_signed_or_cancelled_until_no_lost_signature_can_be_spent(shop, meanwhile):
    restore(shop, shop.seq)
    shop.fetch("a")
    shop.work("inquire", meanwhile)
    assert refusal(shop.send(shop.purchase("a", "0.2"), bearer("ops"))) == "being_looked_up"
    shop.advance(20 * MINUTE)
    assert shop.status("a") == "authorized"

    shop.fetch("b")
    for job in shop.ask_for_work():
        shop.report(job, "not_found")

    assert (shop.status("a"), shop.case("a")) == ("cancelled: expired", None)
    assert shop.sent() == ["b"]


def test_a_signature_that_the_backup_holds_is_asked_about_as_it_was_made(shop):
    shop.fetch("a", nonce=NONCE)
    signed = shop.release_signature()
    restore(shop, shop.seq)

    assert shop.work("inquire", "failed", reason="expired").order == signed.order
    assert shop.status("a") == "failed: expired"


def lose_a_second_checkout(shop, first_nonce=None, second_nonce=None):
    """The backup has a permit that gave no signature. Gives the lost one, which did."""
    shop.fetch("a", nonce=first_nonce)
    unsigned, backed_up = shop.next_job(), shop.seq
    shop.report(unsigned, "not_run")
    shop.advance(10 * MINUTE)
    shop.fetch("a", nonce=second_nonce)
    signed = shop.release_signature()
    restore(shop, backed_up)
    return signed


def test_a_lost_signature_is_not_given_up_at_an_earlier_checkouts_deadline(shop):
    lost = lose_a_second_checkout(shop).order

    asked = shop.work("inquire", "failed", reason="expired").order

    assert asked.key == lost.key
    assert asked.checkout.valid_before_s > lost.checkout.valid_before_s
    assert shop.status("a") == "failed: expired"


def test_an_unused_nonce_does_not_prove_that_no_lost_checkout_had_another(shop):
    lose_a_second_checkout(shop, NONCE, OTHER_NONCE)

    shop.work("inquire", "failed", reason="expired")
    shop.advance(HOUR)

    assert (shop.status("a"), shop.case("a")) == ("unknown", "unresolved")
    shop.close_case(shop.finding("a", "paid", "0xabc:1"))
    assert shop.status("a") == "settled"


def test_where_the_seller_sets_the_nonce_a_person_is_asked_until_the_wallet_is_reconciled(shop):
    restore(shop, shop.seq)
    assert (shop.fetch("a", nonce=NONCE), shop.fetch("b")) == (ASKED, "authorized")

    reconcile_every_day(shop)

    assert shop.fetch("c", nonce=OTHER_NONCE) == "authorized"


def test_an_approval_from_before_the_restore_does_not_cover_it(shop):
    shop.buy("a", status=None, nonce=NONCE)
    shop.fetch("b", path="/a", nonce=OTHER_NONCE)
    shop.sign("b")
    backed_up = shop.seq
    shop.buy("b", path="/a", nonce=OTHER_NONCE)
    restore(shop, backed_up)
    shop.work("inquire", "not_found")

    shop.fetch("b", path="/a", nonce="0x" + "e" * 64)

    assert (shop.sent(), shop.status("b")) == ([], ASKED)


def test_a_lost_transfer_holds_up_its_price_only_until_its_case_is_closed(shop):
    backed_up = shop.seq
    key = shop.buy("lost").order.key
    restore(shop, backed_up)
    shop.do(c.ReconcileLine(StatementLine("debit", 100_000, "USDC", "2026-03-10", key), "wallet"))
    reconcile_every_day(shop)
    assert shop.fetch("a") == ASKED

    [case] = shop.account.open_unmatched.values()
    shop.close_case(finding_statement(shop.account, case, "paid", "0xabc:1", shop.now_ms))

    assert shop.fetch("b") == "authorized"
    assert refusal(shop.send(shop.purchase("lost"), bearer("ops"))) == "paid_before_restore"
    assert shop.fetch("unknown-to-the-chain", nonce=NONCE) == ASKED
