"""Why a person is asked, as labelled lines."""

from typing import Final

from rich.text import Text

from paylatch_common.http import Json
from paylatch_common.text import visible

# Any other cause is the name of a rule.
_CAUSES: Final = {
    "destination_changed": "the destination changed",
    "funding_changed": "the funding source changed",
    "more_approvals_required": "the policy asks for more signatures",
    "approver_revoked": "a key that approved it was revoked",
}


def briefing_fields(payment: Json) -> dict[str, object]:
    """Empty for an agent, which is not told."""
    if not (briefing := payment.get("briefing")):
        return {}
    earlier = "\n".join(visible(_earlier(each)) for each in briefing["earlier_payments"])
    change, voided = briefing["destination_change"], briefing["voided_round"]
    return {
        "Earlier payment": Text(earlier) if earlier else None,
        "Destination changed": change and describe_change(change),
        "Earlier request": voided and _voided(voided),
        "Seller's record": (seller := briefing.get("seller")) and _record(seller),
    }


def describe_change(change: Json) -> str:
    return (
        f"from {change['old'] or 'none'} to {change['new']} on {change['rail']}, "
        f"by {change['changed_by']} at {change['changed_at']}"
    )


def _record(seller: Json) -> str:
    if not seller["paid"]:
        return "the account has never paid this seller"
    return f"{seller['paid']} paid, of which {seller['undelivered']} not delivered"


def _earlier(other: Json) -> str:
    outcome = f"{other['status']} ({other['reason']})" if other["reason"] else other["status"]
    if other["in_doubt"]:
        outcome += ", but it may have been paid"
    if other.get("delivered") is False:
        outcome += ", not delivered"
    reference = f', reference "{other["reference"]}"' if other["reference"] else ""
    return (
        f"{other['intent_id']} of {other['created_at'][:10]}: "
        f"{other['amount']} {other['currency']}, {outcome}{reference}"
    )


def _voided(voided: Json) -> str:
    causes = (_CAUSES.get(cause, f"the rule {cause} newly objects") for cause in voided["causes"])
    return f"void, with its signatures, because {' and '.join(causes)}"
