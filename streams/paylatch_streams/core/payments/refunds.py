"""Money that goes back: a customer's charge refunded, or a payment of our own reversed."""

from typing import Final

from paylatch_schemas import commands, events
from paylatch_schemas.events import Event
from paylatch_schemas.payments import Terms
from paylatch_streams.core.account import ONLY, Account
from paylatch_streams.core.declarations import APPLY, REFUSE, Command, OnEvent, Rechecks
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.payments.provider_keys import intent_named_by
from paylatch_streams.core.payments.state import Charge, Payment, Status
from paylatch_streams.core.refusals import Refusal, check_currency
from paylatch_streams.core.tables import Stamp


def refunded_minor(account: Account, charge_id: str) -> int:
    """The total of the charge's open and settled refunds."""
    return account.undone_minor.get(f"charge:{charge_id}") or 0


def awaits_operator(account: Account, charge: Charge) -> bool:
    return charge.rail in account.setup.shared_rails and not charge.owned


def obstacle_to_refund(account: Account, charge_id: str) -> str | None:
    charge = account.charges[charge_id]
    if intent_named_by(account, charge.rail, charge.provider_ref):
        return f"Charge {charge_id} is a payment of this account, which only a reversal undoes."
    if awaits_operator(account, charge):
        return (
            f"Other accounts use rail {charge.rail} too, and the operator has not said that "
            f"charge {charge_id} is this account's."
        )
    return None


def note_shared_rails(
    account: Account, command: commands.NoteSharedRails, _: Envelope
) -> list[Event]:
    rails = tuple(sorted({*account.setup.shared_rails, *command.rails}))
    return [] if rails == account.setup.shared_rails else [events.SharedRailsNoted(rails)]


def register_charge(
    account: Account, command: commands.RegisterCharge, envelope: Envelope
) -> list[Event]:
    check_currency(command.currency)
    if intent_named_by(account, command.rail, command.provider_ref):
        detail = (
            "This is a payment that the account made, and no customer's charge. To get it back, "
            "propose an intent that `reverses` it."
        )
        raise Refusal("conflict", "own_payment", detail, "provider_ref")
    facts = (
        command.charge,
        command.rail,
        command.provider_ref,
        command.amount_minor,
        command.currency,
    )
    registered = events.ChargeRegistered(*facts, command.owned)
    earlier = account.charges.get(command.charge)
    if earlier is not None and earlier == Charge(*facts, earlier.owned, earlier.changed_seq):
        return [registered] if command.owned and not earlier.owned else []
    if earlier is not None:
        envelope.should_write(f"Charge {earlier.id!r}", earlier.changed_seq, already_so=False)
    # Even one that failed may yet turn out to be paid, and must then count against this charge.
    if account.undone_minor.get(f"charge:{command.charge}") is not None:
        detail = f"Charge {command.charge!r} has had a refund, so it can no longer be changed."
        raise Refusal("conflict", "charge_refunded", detail)
    holder = account.charge_of_provider_ref.get(f"{command.rail}/{command.provider_ref}")
    if holder not in (None, command.charge):
        detail = (
            f"This payment is registered as charge {holder!r}. Twice, it could be refunded twice."
        )
        raise Refusal("conflict", "already_exists", detail, "provider_ref")
    return [registered]


def reversible(account: Account, terms: Terms) -> Payment | None:
    """The payment that the terms reverse, if it is the agent's own, to a payee, and settled."""
    original = account.payments.get(terms.reverses) if terms.reverses else None
    if original is None or original.terms.agent != terms.agent or original.terms.payee is None:
        return None
    return original if original.status is Status.SETTLED else None


def original_amount(account: Account, terms: Terms) -> tuple[int, str] | None:
    """The amount and currency of what a refund or reversal undoes, if there is such a thing."""
    if terms.refund_of is not None:
        charge = account.charges.get(terms.refund_of)
        return (charge.amount_minor, charge.currency) if charge else None
    original = reversible(account, terms)
    return (original.terms.amount_minor, original.terms.currency) if original else None


def _charge_registered(account: Account, event: events.ChargeRegistered, stamp: Stamp) -> None:
    if earlier := account.charges.get(event.charge):
        account.charge_of_provider_ref.delete(f"{earlier.rail}/{earlier.provider_ref}")
    charge = Charge(
        event.charge, event.rail, event.provider_ref, event.amount_minor, event.currency
    )
    charge.owned, charge.changed_seq = event.owned, stamp.seq
    account.charges.put(charge.id, charge)
    account.charge_of_provider_ref.put(f"{charge.rail}/{charge.provider_ref}", charge.id)


def _shared_rails_noted(account: Account, event: events.SharedRailsNoted, _: Stamp) -> None:
    account.setups.edit(ONLY).shared_rails = event.rails


COMMANDS: Final = (
    Command(commands.RegisterCharge, register_charge, roles={"owner", "reporter", "operator"},
            emits=(events.ChargeRegistered,), when_late=REFUSE, is_stop=False),
    Command(commands.NoteSharedRails, note_shared_rails, roles={"operator"},
            emits=(events.SharedRailsNoted,), when_late=APPLY, is_stop=False),
)  # fmt: skip

EVENTS: Final = (
    OnEvent(events.ChargeRegistered, _charge_registered, rechecks=Rechecks.NOTHING),
    OnEvent(events.SharedRailsNoted, _shared_rails_noted, rechecks=Rechecks.EVERY_PAYMENT),
)
