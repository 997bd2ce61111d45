"""Plants one bug at a time in how a purchase is decided, signed or proved."""

import dataclasses

import pytest
from msgspec.structs import replace

from paylatch_schemas import commands, events, origins
from paylatch_schemas.policy import Policy
from paylatch_services.proving.simulator.buying.node import SimulatedNode
from paylatch_services.rails.x402 import outcome
from paylatch_streams.core import account as accounts
from paylatch_streams.core.engine.router import COMMANDS
from paylatch_streams.core.payments import purchases, reservations
from paylatch_streams.core.payments.duplicates import earlier
from paylatch_streams.core.payments.key_history import KeyHistory
from paylatch_streams.core.payments.state import Payment
from paylatch_streams.core.policy import checkout, decision
from paylatch_streams.core.policy.rules import eligibility
from paylatch_streams.core.settlement import evidence, permits, responses, timers
from tests.proving.planting import assert_is_caught

pytestmark = pytest.mark.slow


def origins_not_checked_at_the_send(patch):
    judge = eligibility.OriginNotAllowed.judge
    patch.setattr(
        eligibility.OriginNotAllowed,
        "judge",
        lambda rule, it: None if it.payment else judge(rule, it),
    )


def pins_ignored(patch):
    patch.setattr(eligibility, "pinned_recipients", lambda *_: set())


def wildcard_covers_its_parent(patch):
    covers = origins.covers
    patch.setattr(
        origins, "covers", lambda entry, it: covers(entry, it) or entry.replace("*.", "") == it
    )


def other_currencies_have_no_daily_cap(patch):
    in_currency = Policy.in_currency

    def without_cap(policy, currency):
        read = in_currency(policy, currency)
        return read if read is policy else replace(read, daily_minor=None)

    patch.setattr(Policy, "in_currency", without_cap)


def currencies_share_one_total(patch):
    for module in (accounts, reservations):
        patch.setattr(module, "spend_key", lambda agent, _: f"{agent}/EUR")


def open_checkout_outlasts_a_pause(patch):
    is_frozen, judge = accounts.Account.is_frozen, eligibility.AgentPaused.judge
    patch.setattr(
        accounts.Account,
        "is_frozen",
        lambda account, it: is_frozen(account, it) and not it.checkout,
    )
    patch.setattr(
        eligibility.AgentPaused, "judge", lambda rule, it: None if it.payment else judge(rule, it)
    )


def lapsed_checkout_signed(patch):
    patch.setattr(permits, "lacks_checkout", lambda it, _: it.terms.purchase and not it.checkout)


def changed_offer_goes_on(patch):
    def at_the_first_offer(account, command, envelope):
        first = account.payments.get(command.intent_id)
        if first is not None and first.terms.purchase is not None:
            command = replace(command, terms=first.terms)
        return decision.propose_payment(account, command, envelope)

    replace_decision(patch, commands.ProposePayment, at_the_first_offer)


def silence_taken_for_no_signature(patch):
    none_ran = KeyHistory.none_ran.fget

    def also_after_silence(history):
        is_silent = history._terms.purchase and history._has("no_answer")
        return none_ran(history) or bool(is_silent and not history.was_accepted)

    patch.setattr(KeyHistory, "none_ran", property(also_after_silence))


def signed_again_while_unknown(patch):
    def resend(account, command, envelope):
        payment = account.payments[command.intent_id]
        if payment.terms.purchase is None or payment.status != "unknown":
            return permits.permit_send(account, command, envelope)
        number, day = len(payment.attempts) + 1, account.today(envelope.now_ms)
        sent = (payment.order, payment.rail, envelope.now_ms + 15_000, day, 1)
        return [events.SendPermitted(payment.intent_id, number, "key_honoured", *sent)]

    replace_decision(patch, commands.PermitSend, resend)


def response_taken_for_evidence(patch):
    report = responses.report_response

    def fail_on_an_error(account, command, envelope):
        reported = report(account, command, envelope)
        is_open = account.payments[command.intent_id].status == "processing"
        failed = [events.PaymentFailed(command.intent_id, "seller_error")]
        return reported + failed if reported and is_open and command.status == 500 else reported

    replace_decision(patch, commands.ReportResponse, fail_on_an_error)


def earlier_checkouts_inquiry_trusted(patch):
    patch.setattr(evidence, "_concerns_a_checkout_that_is_over", lambda *_: False)


def latest_block_trusted(patch):
    patch.setattr(SimulatedNode, "finalized", lambda node: node.block(node._chain.latest_block))


def deadline_read_from_our_clock(patch):
    of_signature = outcome.Outcomes.of_signature

    def by_our_clock(outcomes, order, wallet, nonce, deadline_s):
        chain = outcomes._node._chain
        lag_s = (chain.latest_block - chain.final_block) * 2
        return of_signature(outcomes, order, wallet, nonce, deadline_s - lag_s)

    patch.setattr(outcome.Outcomes, "of_signature", by_our_clock)


def used_nonce_taken_for_payment(patch):
    of_used = outcome.Outcomes._of_used

    async def paid_regardless(outcomes, order, *rest):
        answer = await of_used(outcomes, order, *rest)
        paid = outcome.Answer("succeeded", "used", order.amount_minor, order.currency)
        return answer if answer.result == "succeeded" else paid

    patch.setattr(outcome.Outcomes, "_of_used", paid_regardless)


def sellers_nonce_shared(patch):
    def whoever_has_it(account, intent_id, route, asked, now_ms):
        opened = open_checkout(account, intent_id, route, replace(asked, nonce=None), now_ms)
        return [replace(event, checkout=asked) for event in opened]

    open_checkout = checkout.open_checkout
    for module in (checkout, decision):
        patch.setattr(module, "open_checkout", lambda *it: whoever_has_it(*it) if it[3] else [])


def abandoned_purchase_kept(patch):
    patch.setattr(timers, "abandoned_ms", lambda *_: None)


def purchase_abandoned_at_once(patch):
    patch.setattr(checkout, "ABANDONED_AFTER_MS", 10_000)


def undelivered_request_bought_again(patch):
    patch.setattr(earlier.Earlier, "undelivered", lambda _: [])


def same_request_not_checked_at_the_send(patch):
    undelivered = earlier.Earlier.undelivered
    patch.setattr(earlier.Earlier, "undelivered", lambda it: [] if it._payment else undelivered(it))


def delivered_request_taken_for_a_duplicate(patch):
    patch.setattr(Payment, "is_delivered", False)


def equal_prices_taken_for_duplicates(patch):
    patch.setattr(purchases, "_request_key", lambda it: f"{it.agent}/{it.payee}/{it.amount_minor}")
    patch.setattr(decision, "is_same_request", lambda one, _: one.purchase is not None)


def rejection_dodged_by_another_host(patch):
    patch.setattr(earlier, "recipient_name", lambda _: "nobody")


def replace_decision(patch, kind, decide):
    patch.setitem(COMMANDS, kind, dataclasses.replace(COMMANDS[kind], decide=decide))


OUTSIDE, STUCK = "never outside the box: .*", "never stuck in silence: .*"
GIVEN_UP = "never guess: .* is given up, but (can be spent|on the chain)"

# A seed only says where the search starts, so that it is short today.
BUGS = [
    (origins_not_checked_at_the_send, 13, f"{OUTSIDE} may be sent despite origin_not_allowed"),
    (pins_ignored, 1, f"{OUTSIDE} despite origin_not_allowed"),
    (wildcard_covers_its_parent, 1, f"{OUTSIDE} despite origin_not_allowed"),
    (other_currencies_have_no_daily_cap, 1, f"{OUTSIDE} despite daily_limit"),
    (currencies_share_one_total, 1, f"{STUCK} wrongly stopped as (daily|monthly)_limit"),
    (rejection_dodged_by_another_host, 8, f"{OUTSIDE} told of previously_rejected"),
    (
        open_checkout_outlasts_a_pause,
        5,
        "never stale: .* may be sent despite (agent_paused|suspension)",
    ),
    (lapsed_checkout_signed, 4, "never stale: .* without an open checkout"),
    (changed_offer_goes_on, 1, "never stale: .* an offer that has changed"),
    (signed_again_while_unknown, 1, "never twice: .* signed a second time"),
    (undelivered_request_bought_again, 1, "never twice: .* nobody (was told|knew) of"),
    (same_request_not_checked_at_the_send, 2, "never twice: .* may be signed, and nobody knew"),
    (silence_taken_for_no_signature, 3, GIVEN_UP),
    (response_taken_for_evidence, 1, GIVEN_UP),
    (earlier_checkouts_inquiry_trusted, 87, GIVEN_UP),
    (deadline_read_from_our_clock, 2, GIVEN_UP),
    (latest_block_trusted, 1, f"never guess: .* is settled, but not paid|{GIVEN_UP}"),
    (used_nonce_taken_for_payment, 1, "never guess: .* is settled, but not paid"),
    (sellers_nonce_shared, 22, f"never guess: .* is settled, but not paid|{STUCK} is left sent"),
    (abandoned_purchase_kept, 1, f"{STUCK} is abandoned and has not expired"),
    (purchase_abandoned_at_once, 1, f"{STUCK} wrongly stopped as expired"),
    (delivered_request_taken_for_a_duplicate, 1, f"{STUCK} wrongly taken for a duplicate"),
    (equal_prices_taken_for_duplicates, 1, f"{STUCK} wrongly taken for a duplicate"),
]


@pytest.mark.parametrize(("plant", "seed", "cause"), BUGS, ids=[bug[0].__name__ for bug in BUGS])
def test_a_planted_bug_is_caught(monkeypatch, plant, seed, cause):
    plant(monkeypatch)

    assert_is_caught(seed, cause)
