"""The same request under a new ID asks a person only if the first may be paid for nothing."""

import pytest

from tests.core.harness import DAY
from tests.core.purchases import OPEN_MS, OTHER_TILL, Shop

ASKED = "awaiting_approval: possible_duplicate"


@pytest.fixture
def shop():
    return Shop.ready()


def shown(shop, intent_id):
    [check] = shop.payment(intent_id).approval.escalations
    return check.duplicate_of


@pytest.mark.parametrize(
    ("status", "second"),
    [(200, "authorized"), (399, "authorized"), (400, ASKED), (402, ASKED), (None, ASKED)],
)
def test_a_paid_request_may_be_bought_again_if_it_was_delivered(shop, status, second):
    shop.buy("a", status=status)
    shop.advance(100 * DAY)
    shop.rebuild()

    assert shop.fetch("b", path="/a") == second


@pytest.mark.parametrize(
    ("result", "second"),
    [("pending", ASKED), ("no_answer", ASKED), ("not_run", "authorized"), ("failed", "authorized")],
)
def test_it_depends_on_whether_the_first_may_have_been_signed(shop, result, second):
    shop.fetch("a")
    shop.work("send", result)

    assert shop.fetch("b", path="/a") == second


def test_a_signature_that_expired_unspent_is_no_obstacle(shop):
    shop.fetch("a")
    shop.release_signature()
    shop.respond("a", 500)
    shop.work("inquire", "failed", reason="expired")

    assert shop.fetch("b", path="/a") == "authorized"


def test_equal_prices_and_other_agents_are_no_duplicates_but_another_offer_is(shop):
    shop.add_agent("travel")
    shop.buy("a", status=None)

    assert [shop.fetch("b"), shop.fetch("c", path="/a", agent="travel")] == ["authorized"] * 2
    assert shop.fetch("d", "0.2", path="/a", recipient=OTHER_TILL) == ASKED
    assert shown(shop, "d") == "a"


def test_of_two_that_race_one_is_signed_and_the_other_waits(shop):
    assert [shop.fetch(each, path="/same") for each in "ab"] == ["authorized"] * 2

    assert (shop.sent(), shop.status("b")) == (["a"], ASKED)


def test_a_delivery_puts_the_earlier_losses_to_rest(shop):
    shop.buy("a", status=None)
    shop.fetch("b", path="/a")
    shop.sign("b")
    shop.buy("b", path="/a")

    assert shop.fetch("c", path="/a") == "authorized"


def test_an_approval_does_not_cover_an_older_purchase_that_was_sent_after_it(shop):
    shop.fetch("older", path="/same")
    shop.advance(OPEN_MS)
    shop.fetch("shown", path="/same")
    shop.release_signature()
    shop.fetch("approved", path="/same")
    shop.work("inquire", "failed", reason="expired")
    shop.sign("approved")
    shop.buy("older", status=None, path="/same")

    shop.fetch("approved", path="/same")

    assert (shop.sent(), shop.status("approved"), shown(shop, "approved")) == ([], ASKED, "older")


def test_one_that_had_failed_counts_again_once_it_turns_out_paid(shop):
    shop.fetch("a")
    job = shop.release_signature()
    shop.work("inquire", "failed", reason="expired")
    shop.fetch("b", path="/a")
    shop.work("send", "failed", reason="insufficient_funds")

    shop.callback(job, "succeeded")

    assert (shop.fetch("c", path="/a"), shown(shop, "c")) == (ASKED, "a")
