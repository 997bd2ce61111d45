"""Rules on whether this agent may pay this payee at all, now."""

from typing import Final

from paylatch_schemas.origins import is_listed, pinned_recipients
from paylatch_schemas.payments import Check
from paylatch_schemas.times import format_time
from paylatch_streams.core.accounts.rail_limits import obstacle_on
from paylatch_streams.core.payments.refunds import original_amount
from paylatch_streams.core.policy.rules.base import Decided, Rule, Subject

UNDECIDED_LIFE_MS: Final = 300_000


class AgentPaused(Rule):
    name = "agent_paused"
    label = "Pause switch"
    rank = 10

    def judge(self, subject: Subject) -> Check | None:
        if not subject.account.agents[subject.terms.agent].is_frozen:
            return None
        setup = subject.account.setup
        if setup.state == "suspended":
            return self.deny("The operator has suspended the account.")
        return self.deny(f"{'The whole account' if setup.paused else 'This agent'} is paused.")

    def explain_pass(self, decided: Decided) -> str:
        return "The agent was active."


class KeyRevoked(Rule):
    name = "key_revoked"
    label = "The agent's key"
    rank = 20
    why_asked = "The token that scheduled it has since been replaced."

    def judge(self, subject: Subject) -> Check | None:
        key, payment = subject.account.credentials[subject.credential], subject.payment
        if key.revoked:
            if subject.account.setup.state == "closed":
                return self.deny("The account has been closed.")
            if subject.account.agents[subject.terms.agent].retired:
                return self.deny("The agent has been retired.")
            return self.deny(f"Key {key.id}, which proposed it, has been revoked.")
        # A thief of the old token may have scheduled a year's caps. A signer has seen this one.
        is_unseen = payment and payment.terms.execute_at_ms and payment.approval is None
        if payment and is_unseen and key.changed_seq > payment.seq:
            return self.escalate(f"Key {key.id} was rotated after it had scheduled this.")
        return None

    def explain_pass(self, decided: Decided) -> str:
        return "The agent's key was valid."


class Expired(Rule):
    name = "expired"
    label = "Time limit"
    rank = 30

    def judge(self, subject: Subject) -> Check | None:
        starts_ms, ends_ms = subject.policy.valid_from_ms, subject.policy.valid_until_ms
        if starts_ms is not None and subject.now_ms < starts_ms:
            return self.deny(f"The policy is not valid until {format_time(starts_ms)}.")
        if ends_ms is not None and subject.now_ms >= ends_ms:
            return self.deny(f"The policy lapsed at {format_time(ends_ms)}.")
        due_ms = subject.terms.execute_at_ms or 0
        # Once it is promised, it waits: the owner may yet extend the policy.
        if ends_ms is not None and due_ms >= ends_ms and subject.payment is None:
            return self.deny(f"The policy lapses at {format_time(ends_ms)}, before it is due.")
        expires_at_ms = subject.claims.expires_at_ms
        if expires_at_ms is not None:
            if subject.now_ms >= expires_at_ms:
                return self.deny(f"The intent lapsed at {format_time(expires_at_ms)}.")
        elif subject.now_ms >= subject.received_at_ms + UNDECIDED_LIFE_MS:
            return self.deny("The intent waited more than five minutes for a decision.")
        return None

    def explain_pass(self, decided: Decided) -> str:
        return "Neither the intent nor the policy had lapsed."


class PayeeNotAllowed(Rule):
    name = "payee_not_allowed"
    label = "Allowed payees"
    rank = 40

    def judge(self, subject: Subject) -> Check | None:
        terms = subject.terms
        if terms.payee is None or terms.purchase is not None:
            return None
        if terms.payee not in subject.policy.payees:
            return self.deny(f"The policy does not list {terms.payee}.")
        if subject.account.is_retired_payee(terms.payee):
            return self.deny(f"{terms.payee} has been retired.")
        return None

    def explain_pass(self, decided: Decided) -> str:
        if decided.terms.payee is None:
            return "There is no payee: the money goes back the way it came."
        if decided.terms.purchase is not None:
            return "A seller is allowed by its origin."
        return f"The policy lists {decided.terms.payee}."


class OriginNotAllowed(Rule):
    name = "origin_not_allowed"
    label = "Allowed sellers"
    rank = 45
    since_version = 2

    def judge(self, subject: Subject) -> Check | None:
        if (purchase := subject.terms.purchase) is None:
            return None
        if not is_listed(subject.policy.origins, purchase.origin):
            return self.deny(f"The policy does not list {purchase.origin}.")
        pinned = pinned_recipients(subject.policy.origins, purchase.origin)
        if pinned and purchase.recipient not in pinned:
            return self.deny(
                f"{purchase.origin} asks to be paid at {purchase.recipient}, "
                "and the policy pins another recipient."
            )
        return None

    def explain_pass(self, decided: Decided) -> str:
        purchase = decided.terms.purchase
        return f"The policy allows {purchase.origin}." if purchase else "This is not a purchase."


class Currency(Rule):
    name = "currency"
    label = "Allowed currency"
    rank = 60

    def judge(self, subject: Subject) -> Check | None:
        if not subject.same_currency:
            allowed = " and ".join(subject.policy.currencies)
            return self.deny(f"The policy allows {allowed}, not {subject.terms.currency}.")
        return None

    def explain_pass(self, decided: Decided) -> str:
        return f"The policy allows {decided.policy.currency}."


class NoRoute(Rule):
    name = "no_route"
    label = "Route to the payee"
    rank = 70

    def judge(self, subject: Subject) -> Check | None:
        if subject.route is not None:
            return None
        if (purchase := subject.terms.purchase) is not None:
            return self.deny(f"It has no funding source that it may use on {purchase.rail}.")
        if subject.terms.payee is not None:
            return self.deny(
                f"{subject.terms.payee} has no saved destination on a rail that the account uses."
            )
        if original_amount(subject.account, subject.terms) is None:
            return None  # The `refund` rule says what is wrong.
        return self.deny("The account has no funding source on the original payment's rail.")

    def explain_pass(self, decided: Decided) -> str:
        route = decided.route
        return f"From {route.funding} over {route.rail}." if route else "No route was needed."


class RailLimit(Rule):
    name = "rail_limit"
    label = "What the rail can carry"
    rank = 80
    since_version = 2

    def judge(self, subject: Subject) -> Check | None:
        route = subject.route
        obstacle = route and obstacle_on(subject.account, route.rail, subject.terms)
        return self.deny(obstacle) if obstacle else None

    def explain_pass(self, decided: Decided) -> str:
        route = decided.route
        return f"It was within the known limits of {route.rail}." if route else "It had no rail."
