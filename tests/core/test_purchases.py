"""A purchase from its checkout to its outcome: one signature, and only the chain as evidence."""

import pytest
from msgspec.structs import replace

from paylatch_common.audit import verify
from paylatch_schemas import commands as c
from paylatch_schemas import events as e
from paylatch_schemas.identifiers import provider_key
from paylatch_schemas.payments import Funding
from paylatch_schemas.purchases import nonce_of_key
from paylatch_streams.core.refusals import Refusal
from tests.core.harness import (
    ACCOUNT,
    DAY,
    FUNDING,
    HOUR,
    LEDGER_ID,
    MINUTE,
    OPERATOR,
    OWNER,
    SECOND,
    SETTLER,
    Device,
    bearer,
    refusal,
)
from tests.core.purchases import (
    API,
    LIFE_MS,
    NONCE,
    OPEN_MS,
    OTHER_NONCE,
    OTHER_TILL,
    SELLER,
    TILL,
    WALLET_FUNDING,
    Shop,
)
from tests.replay.journals import permit, planted, replayed, save

AGENT = bearer("ops")
REPORT_DUE_MS = 16 * SECOND  # The permit's life, the rail's timeout, and a second of grace.


@pytest.fixture
def shop():
    return Shop.ready()


@pytest.fixture
def careful():
    """A person signs above 0.50 USDC."""
    return Shop.ready(usdc={"approval_above": "0.5"}, approval_ttl_s=3600)


def test_a_purchase_is_signed_for_its_checkout_and_settles_by_the_chain(shop):
    command = shop.purchase("a", "0.000001")
    shop.do(command, AGENT)

    order = shop.release_signature().order

    assert (order.amount_minor, order.currency, order.source) == (1, "USDC", "main")
    assert (order.destination, order.checkout) == (TILL, command.checkout)
    assert shop.status("a") == "processing"
    shop.work("inquire", "succeeded")
    assert shop.balances() == {f"payee:{SELLER}": 1, "funding:wallet": -1}


@pytest.mark.parametrize("status", [200, 402, 500, None])
def test_no_response_says_anything_about_the_money(shop, status):
    shop.fetch("a")
    shop.release_signature()

    shop.respond("a", status)

    assert shop.last_events() == [e.ResponseReported]
    assert shop.status("a") == "processing"


# Checkouts


@pytest.mark.parametrize(("waited_ms", "sent"), [(OPEN_MS - 1, ["a"]), (OPEN_MS, [])])
def test_a_send_is_permitted_only_while_the_checkout_is_open(shop, waited_ms, sent):
    shop.fetch("a")
    shop.advance(waited_ms)

    assert shop.sent() == sent


def test_a_signature_that_would_be_dead_already_is_not_made(shop):
    brief = shop.checkout(valid_before_s=shop.now_ms // 1000 + 2)
    shop.do(replace(shop.purchase("a"), checkout=brief), AGENT)
    shop.advance(2 * SECOND)

    assert (shop.sent(), shop.status("a")) == ([], "authorized")


def test_a_checkout_that_lapsed_on_its_way_is_not_opened_and_a_repeat_goes_on(shop):
    held_up = shop.purchase("a")
    shop.advance(OPEN_MS)
    shop.do(held_up, AGENT)
    assert (shop.status("a"), shop.payment("a").checkout, shop.sent()) == ("authorized", None, [])

    shop.fetch("a")

    assert shop.sent() == ["a"]


def test_a_later_checkout_replaces_an_earlier_one_and_is_not_replaced_by_its_repeat(shop):
    first = shop.purchase("a")
    shop.do(first, AGENT)
    shop.advance(SECOND)
    second = shop.purchase("a")

    assert [shop.do(each, AGENT).appended for each in (second, second, first)] == [
        True,
        False,
        False,
    ]
    assert shop.next_job().order.checkout == second.checkout


@pytest.mark.parametrize(("life_s", "code"), [(305, None), (306, "invalid_input")])
def test_a_signature_lives_five_minutes_at_most(shop, life_s, code):
    checkout = shop.checkout(valid_before_s=shop.now_ms // 1000 + life_s)

    assert refusal(shop.send(replace(shop.purchase("a"), checkout=checkout), AGENT)) == code


def test_a_command_that_contradicts_itself_is_refused(shop):
    purchase, before = shop.purchase("a"), shop.seq
    commands = [
        replace(shop.intent("a"), checkout=shop.checkout()),
        replace(purchase, terms=replace(purchase.terms, payee="nord")),
        replace(purchase, checkout=shop.checkout(NONCE)),
        replace(shop.purchase("a", nonce=NONCE), checkout=shop.checkout()),
    ]

    fields = [shop.send(command, AGENT).refused.field for command in commands]

    assert (fields, shop.seq) == (["checkout", "payee", "checkout", "checkout"], before)


@pytest.mark.parametrize("restart", [Shop.restart, Shop.rebuild])
def test_an_open_checkout_outlasts_a_restart(shop, restart):
    shop.fetch("a")
    restart(shop)

    assert shop.sent() == ["a"]


def test_a_signing_key_cannot_propose_a_purchase(shop):
    key = Device("kafka").public_key
    shop.do(c.IssueAgentKey("ops", "kafka", public_key=key))
    holder = c.Caller("key", credential="ops/kafka", public_key=key)

    assert refusal(shop.send(shop.purchase("a"), holder)) == "forbidden"
    assert refusal(shop.send(shop.intent("b"), holder)) is None


# One signature


@pytest.mark.parametrize("heard", ["pending", "no_answer", "not_found", None])
def test_whatever_is_heard_of_a_permit_that_may_have_signed_there_is_no_second(shop, heard):
    shop.fetch("a")
    job = shop.next_job()
    if heard:
        shop.report(job, heard)
    shop.advance(REPORT_DUE_MS)

    for _ in range(3):
        assert not shop.do(shop.purchase("a"), AGENT).appended
        shop.work("inquire", "not_found")

    assert len(shop.payment("a").attempts) == 1


def test_after_not_run_only_a_new_checkout_is_signed_and_under_the_same_key(shop):
    first = shop.purchase("a")
    shop.do(first, AGENT)
    unsigned = shop.work("send", "not_run")
    assert not shop.do(first, AGENT).appended
    assert (shop.status("a"), shop.sent()) == ("authorized", [])

    second = shop.purchase("a")
    shop.do(second, AGENT)
    signed = shop.next_job(within_ms=0)

    assert signed.order == replace(unsigned.order, checkout=second.checkout)


def test_an_empty_wallet_fails_it_for_good_and_frees_the_cap():
    shop = Shop.ready(usdc={"daily": "0.1"})
    shop.fetch("a")
    shop.work("send", "failed", reason="insufficient_funds")

    assert shop.fetch("a") == "failed: insufficient_funds"
    assert shop.fetch("b", path="/a") == "authorized"


def test_a_signature_holds_the_cap_until_the_chain_proves_it_dead():
    shop = Shop.ready(usdc={"daily": "0.1"})
    shop.fetch("a")
    shop.release_signature()
    shop.advance(10 * LIFE_MS)
    shop.work("inquire", "no_answer")
    assert refusal(shop.send(c.CancelPayment("a"), AGENT)) == "too_late"
    assert (shop.status("a"), shop.fetch("b")) == ("unknown", "denied: daily_limit")

    shop.work("inquire", "failed", reason="expired")

    assert (shop.fetch("a"), shop.fetch("c")) == ("failed: expired", "authorized")


def overtaken_inquiry(shop):
    """An inquiry is on its way when the settler's late report says that nothing was signed."""
    shop.fetch("a")
    send = shop.next_job()
    inquiry = shop.next_job()
    shop.report(send, "not_run")
    assert (inquiry.action, shop.status("a")) == ("inquire", "authorized")
    return inquiry


def test_the_expiry_of_an_earlier_checkout_does_not_fail_a_live_signature(shop):
    inquiry = overtaken_inquiry(shop)
    shop.advance(LIFE_MS)
    shop.fetch("a")
    shop.release_signature()

    shop.report(inquiry, "failed", reason="expired")

    assert shop.status("a") == "processing"
    shop.work("inquire", "succeeded")
    assert (shop.status("a"), shop.case("a")) == ("settled", None)


@pytest.mark.parametrize("status", ["authorized", "cancelled: withdrawn"])
def test_an_unused_nonce_casts_no_doubt_on_what_was_never_signed(shop, status):
    inquiry = overtaken_inquiry(shop)
    if status != "authorized":
        shop.do(c.CancelPayment("a"), AGENT)

    shop.report(inquiry, "pending")

    assert (shop.status("a"), shop.case("a")) == (status, None)


def test_a_transfer_counts_whichever_checkout_it_was_asked_about(shop):
    shop.report(overtaken_inquiry(shop), "succeeded")

    assert (shop.status("a"), shop.case("a")) == ("settled", "late_payment")


# Nonces that a seller sets


def test_a_nonce_serves_one_purchase_for_ever(shop):
    shop.buy("a", nonce=NONCE)
    shop.advance(400 * DAY)
    shop.rebuild()
    before = shop.seq

    assert refusal(shop.send(shop.purchase("b", nonce=NONCE), AGENT)) == "nonce_taken"
    assert shop.seq == before
    assert shop.fetch("b", nonce=OTHER_NONCE) == "authorized"


def test_a_nonce_is_taken_from_its_checkout_on_and_only_its_purchase_may_use_it_again(careful):
    careful.fetch("a", nonce=NONCE)
    careful.fetch("b", "0.9", nonce=NONCE)
    careful.sign("b")

    assert refusal(careful.send(careful.purchase("b", "0.9", nonce=NONCE), AGENT)) == "nonce_taken"
    assert careful.do(careful.purchase("a", nonce=NONCE), AGENT).appended


def test_a_nonce_stays_taken_under_another_name_for_the_wallet(shop):
    shop.buy("a", nonce=NONCE)
    shop.do(c.SetFunding((Funding("renamed", "chain", "treasury"),)), OPERATOR)

    assert refusal(shop.send(shop.purchase("b", nonce=NONCE), AGENT)) == "nonce_taken"


def test_a_seller_cannot_set_the_nonce_that_another_purchase_has_from_its_key(shop):
    nonce = nonce_of_key(provider_key(LEDGER_ID, ACCOUNT, "yet-to-come", 0))

    assert refusal(shop.send(shop.purchase("a", nonce=nonce), AGENT)) == "nonce_taken"


# Offers that change


@pytest.mark.parametrize(
    "change", [{"amount": "0.899999"}, {"amount": "0.900001"}, {"recipient": OTHER_TILL}]
)
@pytest.mark.parametrize("is_approved", [False, True])
def test_another_offer_cancels_what_was_decided(careful, change, is_approved):
    careful.fetch("a", "0.9")
    if is_approved:
        careful.sign("a")

    assert careful.fetch("a", **{"amount": "0.9"} | change) == "cancelled: offer_changed"
    assert (careful.fetch("a", "0.9"), careful.sent()) == ("cancelled: offer_changed", [])


def test_another_offer_changes_nothing_once_it_is_sent(shop):
    shop.fetch("a")
    shop.release_signature()

    assert not shop.do(shop.purchase("a", "0.2"), AGENT).appended


@pytest.mark.parametrize("other", [{"path": "/b"}, {"agent": "travel"}, {"currency": "EUR"}])
def test_another_request_under_the_same_id_is_a_conflict(shop, other):
    shop.add_agent("travel")
    shop.fetch("a")
    command = shop.purchase("a", **other)

    assert refusal(shop.send(command, bearer(command.terms.agent))) == "intent_conflict"
    assert refusal(shop.send(shop.intent("a"), AGENT)) == "intent_conflict"
    assert shop.status("a") == "authorized"


# Approvals, pauses and time


def test_the_approver_signs_the_request_the_price_and_the_recipient(careful):
    command = careful.purchase("a", "0.500001", path="/report")
    careful.do(command, AGENT)

    said = careful.statement("a")

    assert (said.method, said.url) == ("GET", f"{API}/report")
    assert (said.amount, said.currency, said.destination) == ("0.500001", "USDC", TILL)
    assert said.request == command.terms.purchase.request
    for forged in ({"url": f"{API}/other"}, {"request": "0" * 64}, {"destination": OTHER_TILL}):
        signed = Device("anna").sign(replace(said, **forged).text)
        assert careful.send(c.AnswerApproval("a", signed)).refused
    assert careful.status("a") == "awaiting_approval: approval_threshold"


def test_an_approval_sends_nothing_until_the_agent_asks_again(careful):
    careful.fetch("a", "0.9")
    assert not careful.do(careful.purchase("a", "0.9"), AGENT).appended
    careful.sign("a")
    assert careful.sent() == []

    careful.fetch("a", "0.9")

    assert careful.sent() == ["a"]


def test_a_quick_approval_signs_nothing_for_a_gateway_that_has_answered_its_agent(shop):
    shop.fetch("a", "0.9")
    shop.set_policy(usdc={"approval_above": "0.5"})
    shop.sign("a")

    assert (shop.status("a"), shop.sent()) == ("authorized", [])


def test_a_rejection_is_final_and_a_new_id_asks_again(careful):
    careful.fetch("a", "0.9")
    careful.sign("a", "reject")

    assert careful.fetch("a", "0.9") == "cancelled: rejected"
    assert careful.fetch("b", "0.1") == "awaiting_approval: previously_rejected"


def test_a_pause_stops_an_open_checkout_and_a_resume_does_not_revive_a_lapsed_one(shop):
    shop.fetch("a")
    shop.pause()
    assert (shop.sent(), shop.fetch("b")) == ([], "denied: agent_paused")
    assert (shop.fetch("a"), shop.sent()) == ("authorized", [])

    shop.advance(OPEN_MS)
    shop.resume()

    assert shop.sent() == []
    assert (shop.fetch("a"), shop.sent()) == ("authorized", ["a"])


def test_the_chain_is_still_asked_during_a_pause(shop):
    shop.fetch("a")
    shop.release_signature()
    shop.pause()

    shop.work("inquire", "succeeded")

    assert shop.status("a") == "settled"


@pytest.mark.parametrize(("amount", "wait_ms"), [("0.1", 15 * MINUTE), ("0.9", HOUR)])
def test_a_purchase_that_nobody_comes_back_for_expires_without_a_case(careful, amount, wait_ms):
    """After an approval, its agent has as long as the approver had."""
    if careful.fetch("a", amount) != "authorized":
        careful.advance(10 * MINUTE)
        careful.sign("a")
    careful.advance(wait_ms - 1)
    assert (careful.status("a"), careful.case("a")) == ("authorized", None)

    careful.advance(1)

    assert careful.status("a") == "cancelled: expired"
    assert careful.account.spend_of("ops", "USDC").reserved_minor == 0


def test_a_pause_does_not_count_towards_its_expiry(shop):
    shop.fetch("a")
    shop.pause()
    shop.advance(DAY)
    shop.resume()
    shop.advance(15 * MINUTE - 1)

    assert (shop.fetch("a"), shop.sent()) == ("authorized", ["a"])


# Responses


def test_only_a_gateway_reports_a_response_and_only_to_a_purchase_that_was_sent(shop):
    shop.fetch("unsent")
    shop.propose("invoice")
    assert [refusal(shop.respond(each)) for each in ("unsent", "invoice")] == ["not_sent"] * 2
    shop.release_signature()

    for caller in (AGENT, OWNER, SETTLER):
        assert refusal(shop.send(c.ReportResponse("unsent", 200), caller)) == "forbidden"


def test_a_delivery_is_the_last_word_on_the_response(shop):
    shop.fetch("a")
    shop.work("send", "not_run")
    shop.respond("a", None)  # By the gateway that got no signature.
    shop.fetch("a")
    shop.release_signature()

    appended = [shop.respond("a", status).appended for status in (500, 200, 201, None)]

    assert (appended, shop.payment("a").response.status) == ([False, True, False, False], 200)


def test_a_seller_is_counted_by_what_it_was_paid_for_whichever_news_comes_first(shop):
    shop.buy("delivered")
    shop.buy("lost", status=None)
    for intent_id, outcome in (("slow", "succeeded"), ("unpaid", "failed")):
        shop.fetch(intent_id)
        shop.release_signature()
        shop.work("inquire", outcome)
        shop.respond(intent_id, 200)

    seller = shop.account.sellers[SELLER]

    assert (seller.paid, seller.undelivered) == (3, 1)


# Cases and findings


def test_a_chain_that_does_not_answer_opens_a_case_which_its_answer_closes(shop):
    shop.fetch("a")
    shop.release_signature()
    shop.advance(HOUR - 1)
    assert shop.case("a") is None
    shop.advance(1)
    assert shop.case("a") == "unresolved"

    shop.work("inquire", "failed", reason="expired")

    assert (shop.status("a"), shop.case("a")) == ("failed: expired", None)


def test_a_person_may_find_a_signature_paid_but_cannot_wish_it_away(shop):
    shop.fetch("a")
    shop.release_signature()
    shop.advance(HOUR)

    with pytest.raises(Refusal, match="may yet be paid"):
        shop.finding("a", "not_paid")
    shop.close_case(shop.finding("a", "paid", "0xabc:1"))

    assert (shop.status("a"), shop.case("a")) == ("settled", None)


def test_a_transfer_after_a_finding_of_not_paid_is_booked_and_has_a_case(shop):
    shop.fetch("a")
    shop.work("send", "no_answer")
    shop.advance(HOUR)
    shop.close_case(shop.finding("a", "not_paid"))
    assert shop.fetch("b", path="/a") == "awaiting_approval: possible_duplicate"

    shop.work("inquire", "succeeded")

    assert (shop.status("a"), shop.case("a")) == ("settled", "late_payment")


def test_a_purchase_cannot_be_reversed_even_where_no_rail_limit_says_so(shop):
    shop.buy("a")

    assert shop.decide("0.1", currency="USDC", reverses="a") == "denied: refund"


def test_it_is_cancelled_if_its_wallet_is_taken_away(shop):
    shop.fetch("a")
    shop.do(c.SetFunding(FUNDING), OPERATOR)
    assert (shop.status("a"), shop.fetch("b")) == ("cancelled: no_route", "denied: no_route")

    shop.do(c.SetFunding((WALLET_FUNDING,)), OPERATOR)

    assert shop.fetch("c") == "authorized"


# Proof


def test_a_journal_with_purchases_verifies_and_is_decided_alike_again(careful, tmp_path):
    careful.buy("delivered")
    careful.buy("lost", status=None, nonce=NONCE)
    careful.fetch("again", path="/lost")
    careful.sign("again")
    careful.buy("again", path="/lost")
    careful.fetch("dear", "2")
    careful.fetch("changed", "0.9")
    careful.fetch("changed", "0.8")
    careful.fetch("retried")
    careful.work("send", "not_run")
    careful.buy("retried")

    answer = replayed("--file", save(tmp_path, careful.lines), "--redecide")

    assert (answer["intact"], answer["findings"]) == (True, [])
    assert (answer["redecided"]["decisions"], answer["redecided"]["sends"]) == (6, 5)
    assert answer["balances"]["USDC"][f"payee:{SELLER}"] == "0.400000"
    assert verify(careful.lines).signatures == 1


@pytest.mark.parametrize("flaw", ["lapsed", "signed already", "another courier"])
def test_a_replay_finds_a_permit_that_no_open_checkout_stood_behind(shop, tmp_path, flaw):
    shop.fetch("a")
    if flaw == "lapsed":
        shop.advance(OPEN_MS)
    elif flaw == "signed already":
        shop.work("send", "no_answer")
    forged = permit(shop, "a")
    if flaw == "another courier":
        forged = replace(forged, order=replace(forged.order, checkout=shop.checkout()))

    answer = replayed("--file", save(tmp_path, planted(shop, forged)), "--redecide")

    assert [each["kind"] for each in answer["findings"]] == ["send_without_authority"]
