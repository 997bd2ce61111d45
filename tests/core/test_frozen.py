"""A pause cancels nothing itself, and hides no loss of authority either."""

import pytest

from paylatch_schemas import commands as c
from paylatch_schemas.payments import Destination, Funding
from paylatch_streams.core.policy.approvals import people_approving
from tests.core.harness import ANNA, DAY, FUNDING, MINUTE, OPERATOR, Device, Ledger
from tests.core.mandates import with_first_run

BEN, CLEO = Device("ben"), Device("cleo")
TWO_SIGN = {"approval_above": "10", "approvals_required": 2}
WAITING = "awaiting_approval: approval_threshold"


@pytest.fixture
def signed():
    """Anna and Ben have approved `a`, and its agent is paused."""
    ledger = Ledger.ready(**TWO_SIGN)
    for device in (BEN, CLEO):
        ledger.enrol(device, ANNA)
    ledger.propose("a")
    for device in (ANNA, BEN):
        ledger.sign("a", device=device)
    ledger.pause()
    assert ledger.status("a") == "authorized"
    return ledger


def test_it_waits_again_once_a_signer_is_gone_and_can_be_signed_before_the_resume(signed):
    signed.do(c.RevokeApprover("ben"))

    assert signed.status("a") == WAITING
    assert people_approving(signed.account, signed.payment("a")) == set()

    for device in (ANNA, CLEO):
        signed.sign("a", device=device)
    assert (signed.status("a"), signed.sent()) == ("authorized", [])
    signed.resume()
    assert signed.sent() == ["a"]


def test_the_new_deadline_stands_still_until_the_resume(signed):
    signed.advance(3 * DAY)
    signed.do(c.RevokeApprover("ben"))
    signed.advance(30 * DAY)
    signed.rebuild()
    signed.resume()

    signed.advance(DAY - MINUTE)
    assert signed.status("a") == WAITING
    signed.advance(MINUTE)
    assert signed.status("a") == "cancelled: expired"


def test_a_cap_that_would_cancel_it_hides_no_lost_signature_and_can_be_put_right(signed):
    signed.set_policy(per_payment="20", **TWO_SIGN)
    signed.do(c.RevokeApprover("ben"))
    assert signed.status("a") == WAITING

    signed.set_policy(**TWO_SIGN)
    signed.resume()
    assert signed.status("a") == WAITING


def test_asking_again_does_not_move_it_to_another_rail(signed):
    signed.do(c.SetFunding((*FUNDING, Funding("card", "cards", "acme-card"))), OPERATOR)
    signed.do(c.SavePayee("nord", "Nord", (Destination("cards", "elsewhere"),)))
    signed.do(c.RevokeApprover("ben"))
    assert (signed.status("a"), signed.payment("a").routed.rail) == (WAITING, "bank")

    signed.resume()
    assert signed.status("a") == "cancelled: no_route"


@pytest.mark.parametrize(
    ("stop", "reason"),
    [
        (c.RevokeCredential("ops/first"), "key_revoked"),
        (c.DisallowPayee("ops", "nord"), "payee_not_allowed"),
        (c.RetirePayee("nord"), "payee_not_allowed"),
        (c.SuspendMandate("coffee"), "mandate"),
        (c.SkipRun("run-1"), "mandate"),
    ],
)
def test_a_stop_cancels_it_and_frees_its_budget_without_a_resume(stop, reason):
    ledger = with_first_run()
    ledger.propose("a", "4", run="run-1")
    ledger.do(c.PauseAccount())
    ledger.restart()
    assert ledger.status("a") == "authorized"

    ledger.do(stop)

    assert (ledger.status("a"), ledger.used()) == (f"cancelled: {reason}", ("0.00", "0.00"))
