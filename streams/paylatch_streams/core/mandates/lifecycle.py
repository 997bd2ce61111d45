"""What an owner does with a mandate: registers, amends, suspends and revokes it."""

from typing import Final

from paylatch_schemas import commands, events
from paylatch_schemas.events import Event
from paylatch_schemas.mandates import Condition, MandateTerms, Once
from paylatch_streams.core.account import Account, find_working_agent
from paylatch_streams.core.declarations import APPLY, REFUSE, Command
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.mandates.state import Mandate
from paylatch_streams.core.mandates.triggers import check_trigger, holds, is_due_at, next_due_ms
from paylatch_streams.core.refusals import Refusal, check_currency, invalid, not_found

MAX_LIVE_MANDATES: Final = 1000  # One signal may open a run for each, all in one entry.


def find_mandate(account: Account, mandate_id: str, asking_agent: str | None = None) -> Mandate:
    mandate = account.mandates.get(mandate_id)
    if mandate is None or asking_agent not in (None, mandate.terms.agent):
        raise not_found("mandate", mandate_id)
    return mandate


def find_live_mandate(account: Account, mandate_id: str) -> Mandate:
    if not (mandate := find_mandate(account, mandate_id)).is_live():
        raise _ended(mandate)
    return mandate


def set_mandate(account: Account, command: commands.SetMandate, envelope: Envelope) -> list[Event]:
    earlier = account.mandates.get(command.mandate)
    if earlier is not None and earlier.status != "revoked":
        same = earlier.terms == command.terms
        if not envelope.should_write(
            f"Mandate {earlier.id!r}", earlier.changed_seq, already_so=same
        ):
            return []
    return [register(account, command, envelope.now_ms)]


def register(account: Account, command: commands.SetMandate, now_ms: int) -> events.MandateSet:
    terms, earlier = command.terms, account.mandates.get(command.mandate)
    if earlier is not None:
        if earlier.status == "revoked":
            raise _ended(earlier)
        if (earlier.terms.agent, earlier.terms.currency) != (terms.agent, terms.currency):
            detail = "A mandate keeps its agent and its currency. Register another."
            raise Refusal("conflict", "cannot_amend", detail)
    _check_terms(account, terms, now_ms)
    if earlier is not None and earlier.terms.trigger != terms.trigger:
        _check_skips_hold(earlier, terms, now_ms)
    adds_one = earlier is None or not earlier.is_live()
    if adds_one and len(list(account.live_mandates.items())) >= MAX_LIVE_MANDATES:
        detail = f"An account can have {MAX_LIVE_MANDATES} mandates in force. Revoke one first."
        raise Refusal("conflict", "too_many", detail)
    return events.MandateSet(
        command.mandate,
        earlier.version + 1 if earlier else 1,
        terms,
        _first_due_ms(earlier, terms, now_ms),
        _still_holds(account, earlier, terms),
    )


def suspend_mandate(account: Account, command: commands.SuspendMandate, _: Envelope) -> list[Event]:
    mandate = find_mandate(account, command.mandate)
    return [events.MandateSuspended(mandate.id)] if mandate.is_live() else []


def resume_mandate(
    account: Account, command: commands.ResumeMandate, envelope: Envelope
) -> list[Event]:
    """What fell due during the suspension is not made up for."""
    mandate = find_live_mandate(account, command.mandate)
    is_active = mandate.status == "active"
    envelope.should_write(f"Mandate {mandate.id!r}", mandate.changed_seq, already_so=is_active)
    if is_active:
        return []
    return [events.MandateResumed(mandate.id, next_due_ms(mandate.terms, envelope.now_ms))]


def revoke_mandate(account: Account, command: commands.RevokeMandate, _: Envelope) -> list[Event]:
    mandate = find_mandate(account, command.mandate)
    return [] if mandate.status == "revoked" else [events.MandateRevoked(mandate.id)]


def _ended(mandate: Mandate) -> Refusal:
    fix = "Register another." if mandate.status == "revoked" else "Amend its valid_until."
    return Refusal("conflict", mandate.status, f"Mandate {mandate.id!r} is {mandate.status}. {fix}")


def _check_terms(account: Account, terms: MandateTerms, now_ms: int) -> None:
    check_currency(terms.currency)
    check_trigger(terms.trigger, now_ms)
    if account.agents.get(terms.agent) is None:
        raise invalid("agent", f"there is no agent {terms.agent!r}")
    find_working_agent(account, terms.agent)
    if terms.valid_until_ms <= max(now_ms, terms.valid_from_ms):
        raise invalid("valid_until", "must be in the future, and later than valid_from")
    if isinstance(terms.trigger, Once) and not (
        terms.valid_from_ms <= terms.trigger.at_ms < terms.valid_until_ms
    ):
        raise invalid("at", "must lie between valid_from and valid_until")
    granted = [funding.id for funding in account.setup.funding]
    for name in terms.funding:
        if name not in granted:
            raise invalid("funding", f"there is no funding source {name!r}; use {granted}")


def _check_skips_hold(earlier: Mandate, terms: MandateTerms, now_ms: int) -> None:
    """A skip names an instant. If the run moved by an hour, it would be paid after all."""
    if not all(is_due_at(terms, due_ms) for due_ms in earlier.coming_skips_ms(now_ms)):
        detail = "This would move a run that is skipped. Undo the skip first, and skip it again."
        raise Refusal("conflict", "has_skips", detail)


def _first_due_ms(earlier: Mandate | None, terms: MandateTerms, now_ms: int) -> int | None:
    after_ms = now_ms
    if earlier and earlier.terms.trigger == terms.trigger:
        if earlier.next_due_ms is not None:
            after_ms = min(now_ms, earlier.next_due_ms - 1)  # Due, and the timer is yet to fire.
    elif isinstance(terms.trigger, Once):  # An instant just past still gets its run, once.
        after_ms = (earlier.last_due_ms if earlier else None) or -1
    return next_due_ms(terms, after_ms)


def _still_holds(account: Account, earlier: Mandate | None, terms: MandateTerms) -> bool:
    """A condition starts false. But rewording one that has fired must not make it fire again."""
    if earlier is None or not earlier.condition_holds:
        return False
    before, now = earlier.terms.trigger, terms.trigger
    if not (isinstance(before, Condition) and isinstance(now, Condition)):
        return False
    return before.signal == now.signal and holds(now, account.signals[now.signal]) is not False


COMMANDS: Final = (
    Command(commands.SetMandate, set_mandate, roles={"owner"},
            emits=(events.MandateSet,), when_late=REFUSE, is_stop=False),
    Command(commands.SuspendMandate, suspend_mandate, roles={"owner"},
            emits=(events.MandateSuspended,), when_late=APPLY, is_stop=True),
    Command(commands.ResumeMandate, resume_mandate, roles={"owner"},
            emits=(events.MandateResumed,), when_late=REFUSE, is_stop=False),
    Command(commands.RevokeMandate, revoke_mandate, roles={"owner"},
            emits=(events.MandateRevoked,), when_late=APPLY, is_stop=True),
)  # fmt: skip
