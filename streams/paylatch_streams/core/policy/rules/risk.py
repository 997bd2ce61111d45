"""The rule that weighs the risk score, and the levels set from outside."""

from paylatch_schemas.payments import Check
from paylatch_streams.core.policy.rules.base import Decided, Rule, Subject


def _score(decided: Decided) -> int:
    return sum(signal.points for signal in decided.figures.risk_signals)


def _described(decided: Decided) -> str:
    signals = ", ".join(f"{each.name} {each.points}" for each in decided.figures.risk_signals)
    return f"The risk score is {_score(decided)}" + (f" ({signals})" if signals else "")


class RiskScore(Rule):
    """A level counts also where the policy has no `risk`, so that it always stops a payment."""

    name = "risk"
    label = "Risk score"
    rank = 180
    why_asked = "It looks riskier than usual."
    is_catch_all = True

    def judge(self, subject: Subject) -> Check | None:
        terms, limits = subject.terms, subject.policy.risk
        raised = {}
        for kind, name in (("agent", terms.agent), ("payee", terms.payee)):
            if name and (each := subject.account.risk_rating_of(kind, name)).level != "normal":
                raised[kind] = each
        if not raised and limits is None:
            return None
        reasons = [f"The {kind}'s risk level is {each.level}." for kind, each in raised.items()]
        denied = any(each.level == "high" for each in raised.values())
        if limits is not None and _score(subject) >= min(limits.review_at, limits.deny_at):
            denied = denied or _score(subject) >= limits.deny_at
            reasons.append(
                f"{_described(subject)}: a person reviews from {limits.review_at}, "
                f"and {limits.deny_at} is denied."
            )
        if not reasons:
            return None
        cause_seq = max((each.since_seq for each in raised.values()), default=0)

        return Check(
            self.name, "deny" if denied else "escalate", " ".join(reasons), cause_seq=cause_seq
        )

    def explain_pass(self, decided: Decided) -> str:
        if decided.policy.risk is None:
            return "No risk score is asked for, and no level was raised."
        return f"{_described(decided)}, below {decided.policy.risk.review_at}."
