"""When an account may close, and what must end with it or with a retired agent."""

from collections.abc import Iterator

from paylatch_services.proving.simulator.model.box import Box
from paylatch_services.proving.simulator.model.intent import Intent


def doubts(box: Box) -> Iterator[tuple[Intent, str]]:
    """The providers' own books come first, since the journal may be wrong about them."""
    for intent in box.intents.values():
        if intent.at_bank("pending"):
            yield intent, "is pending at its provider"
        elif intent.at_bank("succeeded") and intent.state != "settled":
            yield intent, "is paid by its provider and not booked"
    for intent in box.intents.values():
        if intent.state == "sent":
            yield intent, "may yet be paid"
        elif intent.case:
            yield intent, "has an open case"


def check_nothing_may_move(box: Box) -> None:
    for intent, doubt in doubts(box):
        intent.require(False, "never guess", f"{doubt}, and its account is closed")


def check_mandates_have_ended(box: Box) -> None:
    for mandate in box.triggers.mandates.values():
        is_orphaned = mandate.is_live and box.standing.has_ended(mandate.terms.agent)
        mandate.require(not is_orphaned, "never stale", "outlives its account or its agent")
