"""When a person may be needed. Any other payment must end by itself, or the run fails."""

from paylatch_services.proving.simulator.model.box import Box
from paylatch_services.proving.simulator.model.intent import Intent


def why_a_person_is_needed(box: Box, intent: Intent, now_ms: int) -> str | None:
    if intent.terms.purchase is not None:  # Every signature expires, and the chain proves it.
        return None
    if intent.state == "returned":
        return "returned"
    if intent.state == "settled":  # A callback overtook a reply with a wrong amount.
        return "bank_contradicted_itself" if intent.case == "conflicting_evidence" else None
    if intent.state != "sent" or intent.rail is None:
        return None
    if not (intent.rail.can_fence or intent.rail.key_retention_ms):
        return "bank_guarantees_nothing"
    if box.policies[intent.terms.agent].recovery == "manual":
        return "manual_recovery"
    # Every key expires in the end. That excuses only a payment that could not be ended before.
    if intent.key_expires_ms is None or now_ms < intent.key_expires_ms:
        return None
    if intent.hidden_by_bank:
        return "key_expired_in_outage"
    if intent.key_has_waited:
        return "key_expired_outside_hours"
    if not intent.rail.can_fence and (intent.was_barred or box.bars_resend(intent, now_ms)):
        return "key_expired_at_the_gate"
    return None
