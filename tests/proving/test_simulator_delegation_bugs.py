"""Plants one bug at a time in budgets that are handed down, and in requests for payees."""

import pytest
from msgspec.structs import replace

from paylatch_schemas import commands, events
from paylatch_schemas.policy import Policy
from paylatch_streams.core.access import credentials
from paylatch_streams.core.account import find_payment
from paylatch_streams.core.accounts.payees import requests
from paylatch_streams.core.delegations import lifecycle, standing
from paylatch_streams.core.payments import reservations
from paylatch_streams.core.policy import capture, decision
from paylatch_streams.core.policy.rules import delegations
from paylatch_streams.core.settlement import timers
from tests.proving.planting import assert_is_caught
from tests.proving.test_simulator_purchase_bugs import OUTSIDE, STUCK, replace_decision

pytestmark = pytest.mark.slow


def replace_ending(patch, ending_of):
    for module in (credentials, lifecycle, delegations):
        patch.setattr(module, "ending_of", ending_of)


def each_total_counts_only_its_own(patch):
    count = reservations._count_in_delegations
    patch.setattr(
        reservations,
        "_count_in_delegations",
        lambda account, it, minor: count(account, replace(it, lineage=it.lineage[:1]), minor),
    )


def cancelled_payment_stays_spent(patch):
    count = reservations._count_in_delegations
    patch.setattr(
        reservations, "_count_in_delegations", lambda *rest: rest[-1] > 0 and count(*rest)
    )


def lists_above_ignored(patch):
    in_kind = delegations._in_kind
    patch.setattr(
        delegations,
        "_in_kind",
        lambda it, each: in_kind(it, each) if each.id == it.terms.delegation else None,
    )


def listed_origins_ignored(patch):
    patch.setattr(lifecycle.DelegationTerms, "allows_origin", lambda *_: True)


def revocation_spares_those_below(patch):
    replace_ending(
        patch,
        lambda account, it, now: (
            standing.ending_of(account, replace(it, id=None), now)
            or ("revoked" if it.revoked else None)
        ),
    )


def rotation_spares_what_was_handed_down(patch):
    def ending_of(account, delegation, now_ms):
        ending = standing.ending_of(account, delegation, now_ms)
        is_rotated = account.credentials[delegation.credential].rotated
        return None if ending == "key_changed" and is_rotated else ending

    replace_ending(patch, ending_of)


def expiry_ignored(patch):
    replace_ending(patch, lambda account, it, _: standing.ending_of(account, it, 0))


def not_checked_again_after_the_decision(patch):
    judge = delegations.WithinDelegation.judge
    patch.setattr(
        delegations.WithinDelegation,
        "judge",
        lambda rule, it: None if it.payment else judge(rule, it),
    )


def hold_outlives_its_delegation(patch):
    patch.setattr(timers, "delegation_ends_ms", lambda *_: None)


def handed_down_without_end(patch):
    patch.setattr(lifecycle, "DEEPEST", 99)


def delegate_spends_as_its_agent(patch):
    def propose(account, command, envelope):
        as_claimed = replace(envelope, delegation=command.terms.delegation)
        return decision.propose_payment(account, command, as_claimed)

    replace_decision(patch, commands.ProposePayment, propose)


def delegate_captures_any_hold(patch):
    patch.setattr(capture, "find_payment", lambda *asked: find_payment(*asked[:3]))


def request_needs_no_signature(patch):
    def request_and_save(account, command, envelope):
        asked = requests.request_payee(account, command, envelope)
        return [*asked, events.PayeeSaved(command.payee, command.name, command.destinations)]

    replace_decision(patch, commands.RequestPayee, request_and_save)


def request_never_ends(patch):
    patch.setattr(requests, "status_of", lambda _, it, __: it.outcome or "awaiting_approval")


def approval_lifts_a_cap_too(patch):
    with_payee = Policy.with_payee
    patch.setattr(
        Policy, "with_payee", lambda *it, **how: replace(with_payee(*it, **how), daily_minor=None)
    )


def signature_fits_a_later_request(patch):
    check_signature = requests.check_signature
    patch.setattr(
        requests,
        "check_signature",
        lambda account, signed, kind, _, now: check_signature(
            account, signed, kind, lambda it: it, now
        ),
    )


# A seed only says where the search starts, so that it is short today.
BUGS = [
    (each_total_counts_only_its_own, 7, f"{OUTSIDE} despite delegation: total"),
    (cancelled_payment_stays_spent, 1, f"{STUCK} wrongly stopped as delegation"),
    (lists_above_ignored, 2, f"{OUTSIDE} despite delegation: list above"),
    (listed_origins_ignored, 6, f"{OUTSIDE} despite delegation: list"),
    (
        revocation_spares_those_below,
        18,
        "never st.* (lost its authority|delegation: revoked above)",
    ),
    (rotation_spares_what_was_handed_down, 3, "never stale: .* despite delegation: key rotated"),
    (expiry_ignored, 5, "never stale: .* despite delegation: expired"),
    (
        not_checked_again_after_the_decision,
        9,
        "never st.* (has lost its authority|be sent despite deleg)",
    ),
    (hold_outlives_its_delegation, 1, f"{STUCK} has run out of time and is not cancelled"),
    (handed_down_without_end, 1, f"{OUTSIDE} too far down"),
    (delegate_spends_as_its_agent, 3, f"{OUTSIDE} is not charged to delegate"),
    (delegate_captures_any_hold, 11, f"{OUTSIDE} is changed by delegate"),
    (request_needs_no_signature, 1, f"{OUTSIDE} changes what it may pay"),
    (request_never_ends, 23, "never stale: .* is answered after its end"),
    (approval_lifts_a_cap_too, 2, f"{OUTSIDE} changes more or less than was signed"),
    (signature_fits_a_later_request, 19, f"{OUTSIDE} is not the one that was signed"),
]


@pytest.mark.parametrize(("plant", "seed", "cause"), BUGS, ids=[bug[0].__name__ for bug in BUGS])
def test_a_planted_bug_is_caught(monkeypatch, plant, seed, cause):
    plant(monkeypatch)

    assert_is_caught(seed, cause)
