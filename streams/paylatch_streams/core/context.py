"""Who asks and when, and how a command that cannot apply is refused."""

from typing import Literal

import msgspec

from paylatch_schemas.events import Role
from paylatch_streams.core.account import Account, Agent
from paylatch_streams.core.payment import Payment

Authority = Role | Literal["operator", "visitor", "settler", "rail", "watch", "notary", "ledger"]
RefusalKind = Literal[
    "invalid", "unauthenticated", "forbidden", "not_found", "conflict", "too_many"
]


class Refusal(Exception):
    """The command changes nothing. A denied payment is not a refusal: it is an event."""

    def __init__(self, kind: RefusalKind, code: str, detail: str, field: str | None = None) -> None:
        super().__init__(detail)
        self.kind = kind
        self.code = code
        self.detail = detail
        self.field = field


def not_found(what: str, name: str) -> Refusal:
    return Refusal("not_found", "not_found", f"There is no {what} {name!r}. Check the ID.")


class Context(msgspec.Struct, frozen=True):
    now_ms: int
    authority: Authority
    actor: str
    credential: str = ""
    agent: str | None = None
    seen_seq: int | None = None
    person: str | None = None  # Who is signed in to the console.
    most_open: int = 0  # The operator's limit on an agent's open payments. A replay has none.

    def is_late(self, changed_seq: int) -> bool:
        """Whether the command's target changed after its sender last looked."""
        return self.seen_seq is not None and changed_seq > self.seen_seq

    def should_write(self, what: str, changed_seq: int, *, already_so: bool) -> bool:
        """Refuses a late command, unless it asks for what is so already.

        A timely one is written even then, so that it overtakes any that is still on its way.
        """
        if not self.is_late(changed_seq):
            return True
        if already_so:
            return False
        raise Refusal(
            "conflict",
            "changed_meanwhile",
            f"{what} changed while this request was on its way. "
            "Read it, and repeat the request if you still want it.",
        )


def ledger_context(now_ms: int) -> Context:
    return Context(now_ms, "ledger", "ledger")


def find_agent(account: Account, agent_id: str, asking_agent: str | None = None) -> Agent:
    agent = account.agents.get(agent_id)
    if agent is None or asking_agent not in (None, agent_id):
        raise not_found("agent", agent_id)
    return agent


def find_payment(account: Account, intent_id: str, asking_agent: str | None = None) -> Payment:
    payment = account.payments.get(intent_id)
    if payment is None or asking_agent not in (None, payment.terms.agent):
        raise not_found("payment", intent_id)
    return payment
