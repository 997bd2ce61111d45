"""Budgets that are handed down, the keys that they descend from, and whose token is whose."""

from dataclasses import dataclass, field
from typing import Final

from paylatch_schemas import events as e
from paylatch_schemas.delegations import DelegationTerms
from paylatch_schemas.payments import Terms
from paylatch_services.proving.simulator.model.intent import Intent, Violation
from paylatch_services.proving.simulator.model.limits import covers

_DEEPEST: Final = 3
_READS_AFTER_EXPIRY_MS: Final = 86_400_000


@dataclass(slots=True, eq=False)
class Delegation:
    id: str
    agent: str
    key: str
    terms: DelegationTerms
    above: tuple["Delegation", ...]
    stop: str | None = None  # What ended it ahead of its time.
    stopped_at_ms: int | None = None
    intents: list[Intent] = field(default_factory=list)  # With those of its descendants.

    @property
    def lineage(self) -> tuple["Delegation", ...]:
        return (self, *self.above)

    @property
    def expires_at_ms(self) -> int:
        return min(each.terms.expires_at_ms for each in self.lineage)

    def ending(self, now_ms: int) -> str | None:
        return self.stop or ("expired" if now_ms >= self.expires_at_ms else None)

    def obstacle(self, intent: Intent, now_ms: int) -> str | None:
        if ending := self.ending(now_ms):
            return ending
        for each in self.lineage:
            if limit := each._limit_passed_by(intent):
                return limit if each is self else f"{limit} above"
        return None

    def check_at_bank(self, intent: Intent) -> None:
        for each in self.lineage:
            runs = (it.at_bank("pending", "succeeded", "returned") for it in each.intents)
            paid_minor = sum(run.order.amount_minor for ran in runs for run in ran)
            too_much = f"brings what {each.id} paid to {paid_minor}, over its total"
            intent.require(paid_minor <= each.terms.total_minor, "never outside the box", too_much)

    def _limit_passed_by(self, intent: Intent) -> str | None:
        terms, allowed = intent.terms, self.terms
        spent = (o for o in self.intents if o is intent or o.stands or o.state == "returned")
        found = {
            "agent": terms.agent != self.agent,
            "currency": terms.currency != allowed.currency,
            "due too late": (terms.execute_at_ms or 0) >= allowed.expires_at_ms,
            "reversal": terms.reverses is not None,
            "list": not _lists(allowed, terms),
            "per_payment": terms.amount_minor > (allowed.per_payment_minor or terms.amount_minor),
            "total": sum(each.terms.amount_minor for each in spent) > allowed.total_minor,
        }
        return next((limit for limit, is_passed in found.items() if is_passed), None)


def _lists(allowed: DelegationTerms, terms: Terms) -> bool:
    if allowed.payees is None and allowed.origins is None:
        return True
    if terms.purchase is not None:
        return any(covers(each, terms.purchase.origin) for each in allowed.origins or ())
    return terms.payee in (allowed.payees or ())


class Delegations:
    def __init__(self, account: str) -> None:
        self.by_id: dict[str, Delegation] = {}
        self.keys_revoked_at_ms: dict[str, int] = {}
        self._account = account
        self._by_token: dict[str, Delegation] = {}
        self._agent_of_key: dict[str, str | None] = {}
        self._token_of_key: dict[str, str] = {}
        self._dead_tokens: set[str] = set()

    def see(self, event: e.Event, actor: str, now_ms: int) -> None:
        match event:
            case e.Delegated():
                self._see_new(event, actor, now_ms)
            case e.DelegateTokenAdded():
                self._by_token[event.token_digest] = self.by_id[event.delegation]
            case e.DelegationRevoked():
                revoked = self.by_id[event.delegation]
                for each in self.by_id.values():
                    if revoked in each.lineage:
                        _stop(each, "revoked" if each is revoked else "revoked above", now_ms)
            case e.TokenAdded():
                self._token_of_key[event.credential] = event.token_digest
            case e.TokenRotated():
                self._end_key(event.credential, "key rotated", now_ms)
                self._token_of_key[event.credential] = event.token_digest
            case e.CredentialRevoked():
                self._revoke_key(event.credential, now_ms)
            case e.CredentialIssued():
                self._agent_of_key[event.credential] = event.agent
            case e.AgentRetired() | e.AccountClosed():
                for key, agent in self._agent_of_key.items():
                    if isinstance(event, e.AccountClosed) or agent == event.agent:
                        self._revoke_key(key, now_ms)

    def add(self, intent: Intent, actor: str) -> None:
        is_its_own = intent.terms.delegation == _delegate(actor)
        intent.require(is_its_own, "never outside the box", f"is not charged to {actor}")
        for each in found.lineage if (found := self.of(intent)) else ():
            each.intents.append(intent)

    def of(self, intent: Intent) -> Delegation | None:
        return self.by_id.get(intent.terms.delegation or "")

    def check_reach(self, intent: Intent, actor: str) -> None:
        """A delegate touches only what was proposed under its own delegation."""
        if (name := _delegate(actor)) is not None:
            is_under = intent in self.by_id[name].intents
            intent.require(is_under, "never outside the box", f"is changed by {actor}")

    def holder_of(self, token_digest: str | None) -> str | None:
        found = self._by_token.get(token_digest or "")
        return found.id if found else None

    def is_dead(self, token_digest: str | None, now_ms: int) -> bool:
        if found := self._by_token.get(token_digest or ""):
            return found.ending(now_ms - _READS_AFTER_EXPIRY_MS) is not None
        return token_digest in self._dead_tokens

    def _see_new(self, event: e.Delegated, actor: str, now_ms: int) -> None:
        """Its place in the family follows from who asked, and not from what the event says."""
        parent = self.by_id.get(_delegate(actor) or "")
        key, above = (parent.key, parent.lineage) if parent else (actor.partition(":")[2], ())
        name = f"delegation {self._account}/{event.delegation}"
        if event.delegation in self.by_id or len(above) >= _DEEPEST:
            raise Violation("never outside the box", f"{name} is made again, or too far down")
        if parent and parent.ending(now_ms):
            raise Violation("never stale", f"{name} is handed down from one that has ended")
        agent = parent.agent if parent else event.agent
        self.by_id[event.delegation] = Delegation(event.delegation, agent, key, event.terms, above)

    def _revoke_key(self, key: str, now_ms: int) -> None:
        self._end_key(key, "key revoked", now_ms)
        self.keys_revoked_at_ms.setdefault(key, now_ms)

    def _end_key(self, key: str, how: str, now_ms: int) -> None:
        self._dead_tokens.add(self._token_of_key[key])
        for each in self.by_id.values():
            if each.key == key:
                _stop(each, how, now_ms)


def _stop(delegation: Delegation, how: str, now_ms: int) -> None:
    if delegation.stop is None:
        delegation.stop, delegation.stopped_at_ms = how, now_ms


def _delegate(actor: str) -> str | None:
    role, _, name = actor.partition(":")
    return name if role == "delegate" else None
