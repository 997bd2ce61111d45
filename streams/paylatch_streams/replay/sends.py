"""Whether a send had authority, on the state just before it."""

from collections.abc import Iterator
from typing import Final

from msgspec.structs import asdict

from paylatch_schemas import commands as c
from paylatch_schemas import events as e
from paylatch_schemas.times import format_time
from paylatch_streams.core.account import Account
from paylatch_streams.core.delegations.standing import ending_of
from paylatch_streams.core.engine.router import decide
from paylatch_streams.core.envelope import ledger_envelope
from paylatch_streams.core.payments.orders import order_for
from paylatch_streams.core.payments.state import UNSENT, Payment, Status
from paylatch_streams.core.policy.approvals import approvals_needed, people_approving
from paylatch_streams.core.policy.recheck import recheck
from paylatch_streams.core.restore.lookups import needs_lookup
from paylatch_streams.replay.documents import differences

# The payee's name may have changed since the order was first made. The rail gives the ID, and
# says which wallet a funding source stands for.
_NOT_THE_PAYMENTS_OWN: Final = ("payee_name", "prepared_id", "wallet")


def objections_to_send(account: Account, send: e.SendPermitted, now_ms: int) -> Iterator[str]:
    """What no version of the rules allows."""
    payment = account.payments[send.intent_id]
    agent, state = account.agents[payment.terms.agent], account.setup.state
    if agent.paused or account.setup.paused:
        yield "the agent or its account was paused"
    if state != "active":
        yield f"the account was {state}"
    if agent.retired:
        yield "the agent was retired"
    if payment.terms.purchase is None and account.is_retired_payee(payment.terms.payee or ""):
        yield "the payee was retired"
    if account.setup.is_held:
        yield "sends were held after a restore"
    elif needs_lookup(account, payment):
        yield "the rail had not been asked about it since the restore"
    if payment.awaits_capture:
        yield "the hold had not been captured"
    if (due_ms := payment.terms.execute_at_ms) is not None and now_ms < due_ms:
        yield f"it was not due until {format_time(due_ms)}"
    if (name := payment.terms.delegation) is not None and (
        ending := ending_of(account, account.delegations[name], now_ms)
    ):
        yield f"delegation {name} had ended ({ending})"
    if payment.approval is not None:
        signed, needed = len(people_approving(account, payment)), approvals_needed(account, payment)
        if signed < needed:
            yield f"it had {signed} of the {needed} approvals that it needed"
    if payment.status not in (*UNSENT, Status.UNKNOWN):
        yield f"the payment was {payment.status} already"
    if payment.route is not None:
        own = asdict(order_for(account, payment)) | {"rail": payment.route.rail}
        own = {name: value for name, value in own.items() if name not in _NOT_THE_PAYMENTS_OWN}
        if differing := differences(asdict(send.order) | {"rail": send.rail.name}, own):
            yield f"the order is not the payment's own: {differing}"


def objection_of_recheck(account: Account, payment: Payment, now_ms: int) -> str | None:
    """What today's rules say against it."""
    for stop in recheck(account, payment, now_ms, sending=True):
        if isinstance(stop, e.PaymentCancelled):
            return f"the recheck stops it ({stop.reason})"
        if isinstance(stop, e.ApprovalRequested):
            return f"the recheck asks for an approval ({stop.escalations[0].rule})"
    return None


def objection_to_permit(account: Account, send: e.SendPermitted, now_ms: int) -> str | None:
    """For a send that the recheck passes: whether the core gives this very permit."""

    def particulars(permit: e.SendPermitted) -> dict[str, object]:
        names = ("permit", "basis", "day", "policy_version")
        return {name: getattr(permit, name) for name in names} | {
            "prepared_id": permit.order.prepared_id
        }

    match decide(account, c.PermitSend(send.intent_id, send.rail), ledger_envelope(now_ms)):
        case [e.SendPermitted() as due]:
            if send.not_after_ms > due.not_after_ms:
                return "its permit lasts longer than the ledger allows"
            return differences(particulars(send), particulars(due)) or None
        case _:
            return f"its basis, {send.basis}, does not hold"
