"""Judges each entry on the state before it, with the core that the ledger itself runs.

It changes nothing, so after a difference the replay goes on from what the journal says.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Final

from msgspec.structs import asdict, replace

from paylatch_schemas import commands as c
from paylatch_schemas import events as e
from paylatch_schemas.entry import Entry
from paylatch_schemas.payments import Terms
from paylatch_schemas.policy import MAX_SECONDS
from paylatch_schemas.times import format_time
from paylatch_streams.core.account import Account
from paylatch_streams.core.engine.router import decide
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.policy import rules
from paylatch_streams.core.policy.rules.delegations import WithinDelegation
from paylatch_streams.core.refusals import Refusal
from paylatch_streams.replay import sends
from paylatch_streams.replay.actors import envelope_of, objections_to_actor
from paylatch_streams.replay.causes import as_presented, command_behind, needs_its_command
from paylatch_streams.replay.documents import Document, differences
from paylatch_streams.replay.findings import Finding, Findings, Kind

_KIND_BY_EVENT: Final[dict[type, Kind]] = {
    e.PaymentProposed: "decision_differs",
    e.SendPermitted: "send_without_authority",
}


class Redecider:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self.under_other_rules = Findings()  # Differences that another version may explain.
        self.decisions_by_version: Counter[int] = Counter()
        self.sends = 0

    def judge(self, account: Account, entry: Entry) -> None:
        envelope = envelope_of(account, entry)
        if envelope.now_ms < account.head.at_ms:
            before = format_time(account.head.at_ms)
            self._find("backdated", entry, f"it is dated {entry.at}, and follows one of {before}")
        for objection in objections_to_actor(account, entry):
            self._find("wrong_actor", entry, objection)
        facts: list[e.Event] = [
            fact for fact in entry.events if not isinstance(fact, e.TokenFirstUsed)
        ]
        # The whole entry is held against its command, so one such fact is enough.
        caused = next((fact for fact in facts if needs_its_command(fact, envelope)), None)
        for fact in facts:
            try:
                if fact is caused:
                    self._judge_by_command(account, entry, facts, envelope)
                else:
                    self._judge_fact(account, entry, fact, facts, envelope)
            except (Refusal, LookupError, ValueError) as error:
                kind = _KIND_BY_EVENT.get(type(fact), "unjustified")
                self._find(kind, entry, f"the ledger refuses this: {str(error).rstrip('.')}")

    def _judge_fact(
        self,
        account: Account,
        entry: Entry,
        fact: e.Event,
        facts: list[e.Event],
        envelope: Envelope,
    ) -> None:
        match fact:
            case e.PaymentProposed():
                self._judge_decision(account, entry, fact, facts, envelope)
            case e.SendPermitted():
                self.sends += 1
                if len(facts) > 1 or envelope.authority != "ledger":
                    detail = "a permit is the ledger's own, and stands alone in its entry"
                    self._find("send_without_authority", entry, detail)
                else:
                    self._judge_send(account, entry, fact, envelope.now_ms)
            case e.PaymentAuthorized() if not isinstance(facts[0], e.PaymentProposed):
                if not _is_approved(account, facts, envelope):
                    detail = "it is authorized by neither a decision nor enough approvals"
                    self._find("unjustified", entry, detail)
            case e.SendsRuledOut() | e.KeyFenced():
                if fact not in _weighed(account, fact.intent_id, facts, envelope):
                    detail = "it may be sent again, though no evidence proves that nothing ran"
                    self._find("unjustified", entry, detail)

    def _judge_by_command(
        self, account: Account, entry: Entry, facts: list[e.Event], envelope: Envelope
    ) -> None:
        if (command := command_behind(account, facts)) is None:
            detail = f"nothing that was asked for or signed gives {_names(facts)}"
            self._find("unjustified", entry, detail)
            return
        decided = decide(account, command, envelope)
        if list(map(type, decided)) != list(map(type, facts)):
            detail = f"the journal has {_names(facts)}, and the ledger gives {_names(decided)}"
            self._find("unjustified", entry, detail)
            return
        for fact, due in zip(facts, decided, strict=True):
            if differing := differences(_substance(fact), _substance(due)):
                self._find("unjustified", entry, f"in {_names([fact])}, {differing}")

    def _judge_decision(
        self,
        account: Account,
        entry: Entry,
        proposed: e.PaymentProposed,
        facts: list[e.Event],
        envelope: Envelope,
    ) -> None:
        version = proposed.decision.rules_version
        self.decisions_by_version[version] += 1
        if version < _first_version_with(proposed.terms):
            detail = f"rules version {version} had no due dates, holds or delegations"
            self._find("decision_differs", entry, detail)
        command = c.ProposePayment(
            proposed.intent_id, proposed.terms, proposed.received_at_ms, proposed.claims
        )
        if isinstance(last := facts[-1], e.CheckoutOpened):
            facts, command = facts[:-1], replace(command, checkout=last.checkout)
        if len(facts) != 2 or facts[0] is not proposed or not _concern_one_payment(facts):
            self._find("decision_differs", entry, "an intent stands alone with its outcome")
            return
        try:
            decided = decide(account, command, envelope)
        except Refusal as refusal:
            if refusal.kind == "forbidden":
                raise
            detail = f"the ledger refuses this: {refusal.detail.rstrip('.')}"
            self._find_under(version, "decision_differs", entry, detail)
            return
        if not decided:
            self._find("decision_differs", entry, "the intent was decided before")
        elif (was := _outcome(facts[1])) != (due := _outcome(decided[1])):
            detail = f"the journal says {was}, and the policy then in force says {due}"
            self._find_under(version, "decision_differs", entry, detail)
        elif differing := differences(_grounds(facts), _grounds(decided)):
            detail = f"the outcome stands, but not its grounds: {differing}"
            self._find_under(version, "decision_differs", entry, detail)

    def _judge_send(
        self, account: Account, entry: Entry, send: e.SendPermitted, now_ms: int
    ) -> None:
        payment = account.payments[send.intent_id]
        if objections := list(sends.objections_to_send(account, send, now_ms)):
            self._find("send_without_authority", entry, "; ".join(objections))
        elif objection := sends.objection_of_recheck(account, payment, now_ms):
            version = payment.decision.rules_version
            self._find_under(version, "send_without_authority", entry, objection)
        elif objection := sends.objection_to_permit(account, send, now_ms):
            self._find("send_without_authority", entry, objection)

    def _find(self, kind: Kind, entry: Entry, detail: str) -> None:
        self._findings.add(Finding(kind, entry.seq, entry.intent_id, detail))

    def _find_under(self, version: int, kind: Kind, entry: Entry, detail: str) -> None:
        if version == rules.RULES_VERSION:
            self._find(kind, entry, detail)
            return
        detail = f"decided under rules version {version}; under {rules.RULES_VERSION}, {detail}"
        if not 1 <= version < rules.RULES_VERSION:  # A forger could claim any number.
            self._find(kind, entry, f"{detail}. If a later release wrote it, replay with that")
            return
        if self.decisions_by_version[rules.RULES_VERSION]:
            detail += ". Earlier decisions had newer rules, so ask who rolled the ledger back"
        self.under_other_rules.add(Finding("other_rules", entry.seq, entry.intent_id, detail))


def _concern_one_payment(facts: Sequence[e.Event]) -> bool:
    return len({getattr(fact, "intent_id", None) for fact in facts}) == 1


def _first_version_with(terms: Terms) -> int:
    """A forger could claim older rules, under which a difference is no finding."""
    is_plain = terms.execute_at_ms is None and not terms.is_hold and terms.delegation is None
    return 0 if is_plain else WithinDelegation.since_version


def _names(facts: Sequence[e.Event]) -> str:
    return ", ".join(e.snake_case(type(fact).__name__) for fact in facts) or "nothing"


def _substance(fact: e.Event) -> Document:
    """All of a fact but the wording of its checks."""
    if isinstance(fact, e.ApprovalRequested):
        return asdict(fact) | {"escalations": [check.rule for check in fact.escalations]}
    return asdict(fact)


def _outcome(fact: e.Event) -> str:
    match fact:
        case e.PaymentAuthorized():
            return "authorized"
        case e.PaymentDenied():
            return f"denied ({fact.reason})"
        case e.ApprovalRequested():
            return f"awaiting_approval ({', '.join(check.rule for check in fact.escalations)})"
        case _:
            return e.snake_case(type(fact).__name__)


def _grounds(facts: Sequence[e.Event]) -> Document:
    """All of a decision but its wording, which may change under the same rules."""
    grounds: Document = {}
    for fact in facts:
        if isinstance(fact, e.PaymentProposed):
            decision = fact.decision
            grounds |= {
                "credential": fact.credential,
                "route": fact.route,
                "policy_version": decision.policy_version,
                "figures": decision.figures,
                "objections": [(check.rule, check.outcome) for check in decision.objections],
            }
        elif isinstance(fact, e.ApprovalRequested):
            grounds["request"] = (fact.round, fact.required, fact.ttl_ms, fact.route)
    return grounds


def _is_approved(account: Account, facts: list[e.Event], envelope: Envelope) -> bool:
    if not isinstance(first := facts[0], e.ApprovalSigned):
        return False
    signed = as_presented(first.signed)
    return decide(account, c.AnswerApproval(first.intent_id, signed), envelope) == facts


def _weighed(
    account: Account, intent_id: str, facts: list[e.Event], envelope: Envelope
) -> list[e.Event]:
    """What the core concludes from the entry's evidence, or else from what it knew already."""
    first = next(fact for fact in facts if not isinstance(fact, e.PaymentCaptured))
    if isinstance(first, e.EvidenceRecorded) and first.evidence.source != "timer":
        return decide(account, c.ReportEvidence(first.evidence), envelope)
    return decide(account, c.ReviewPayment(intent_id, MAX_SECONDS * 1000), envelope)
