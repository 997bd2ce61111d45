"""Whether a delegation is in force, and what it has left. Both depend on those above it."""

from paylatch_streams.core.account import Account
from paylatch_streams.core.delegations.state import Delegation, Ending


def lineage_of(account: Account, delegation_id: str | None) -> list[Delegation]:
    ids = account.delegations[delegation_id].lineage if delegation_id else ()
    return [account.delegations[each] for each in ids]


def ending_of(account: Account, delegation: Delegation, now_ms: int) -> Ending | None:
    if any(each.revoked for each in lineage_of(account, delegation.id)):
        return "revoked"
    # A rotation counts: whoever stole the old token may have handed a budget to themselves.
    if account.credentials[delegation.credential].changed_seq > delegation.seq:
        return "key_changed"
    # Lost entries may have revoked it, or spent it.
    if account.setup.restore is not None and account.setup.restore.seq > delegation.seq:
        return "restored"
    return "expired" if now_ms >= delegation.terms.expires_at_ms else None


def left_minor(account: Account, delegation: Delegation) -> int:
    lineage = lineage_of(account, delegation.id)
    return max(0, min(each.terms.total_minor - each.spent_minor for each in lineage))
