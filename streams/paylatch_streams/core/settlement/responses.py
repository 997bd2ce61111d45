"""Whether a purchase was delivered. That is a fact of its own, and no evidence about the money."""

from typing import Final

from paylatch_schemas import commands, events
from paylatch_schemas.events import Event
from paylatch_schemas.purchases import is_delivery
from paylatch_streams.core.account import Account, find_payment
from paylatch_streams.core.declarations import APPLY, Command, OnEvent, Rechecks
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.payments.evolve import about_payment
from paylatch_streams.core.payments.purchases import note_response
from paylatch_streams.core.payments.state import Payment
from paylatch_streams.core.refusals import Refusal
from paylatch_streams.core.tables import Stamp


def report_response(account: Account, command: commands.ReportResponse, _: Envelope) -> list[Event]:
    payment = find_payment(account, command.intent_id)
    if payment.terms.purchase is None or not payment.attempts:
        detail = f"Payment {payment.intent_id!r} is no purchase that was sent."
        raise Refusal("conflict", "not_sent", detail)
    # A gateway that got no signature may have given up before another one delivered.
    is_news = payment.response is None or (is_delivery(command.status) and not payment.is_delivered)
    return [events.ResponseReported(payment.intent_id, command.status)] if is_news else []


def _reported(account: Account, payment: Payment, event: events.ResponseReported, _: Stamp) -> None:
    note_response(account, payment, event.status)


COMMANDS: Final = (
    Command(commands.ReportResponse, report_response, roles={"operator"},
            emits=(events.ResponseReported,), when_late=APPLY, is_stop=False),
)  # fmt: skip

EVENTS: Final = (
    OnEvent(events.ResponseReported, about_payment(_reported), rechecks=Rechecks.ITS_PAYMENT),
)
