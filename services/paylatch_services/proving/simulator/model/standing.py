"""What has been stopped in an account, for now or for good, and what may lift each stop."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Final

from paylatch_schemas import commands as c
from paylatch_schemas import events as e
from paylatch_schemas.entry import Entry
from paylatch_services.proving.simulator.model.intent import Intent, Promise, Violation

_SUSPENSION: Final = "a suspension"
_CLOSING: Final = "a closing"
_CUSTOMERS_ROLES: Final = ("owner", "agent", "delegate")


def _removal(agent: str, payee: str) -> str:
    return f"the removal of {payee} from {agent}"


class Standing:
    def __init__(self, account: str) -> None:
        self.state = "active"
        self.has_been_closed = False
        self.retired_agents: set[str] = set()
        self.retired_payees_at_ms: dict[str, int] = {}
        self.removed_at_ms: dict[tuple[str, str], int] = {}  # By agent and payee, until allowed.
        self._account = account
        self._stop_seqs: defaultdict[str, list[int]] = defaultdict(list)
        self._lifted_by_seq: defaultdict[int, list[str]] = defaultdict(list)

    def check_actor(self, entry: Entry) -> None:
        is_customer = entry.actor.partition(":")[0] in _CUSTOMERS_ROLES
        is_shut_out = is_customer and self.state == "closed"
        self._require(not is_shut_out, "never stale", f"is closed, and {entry.actor} changes it")

    def see(self, event: e.Event, seq: int, actor: str, now_ms: int) -> None:
        match event:
            case e.AccountSuspended():
                self._move(("active", "suspended"), "suspended", actor)
                self._stop_seqs[_SUSPENSION].append(seq)
            case e.AccountUnsuspended():
                self._move(("suspended",), "active", actor)
                self._lifted_by_seq[seq] += (_SUSPENSION, _CLOSING)
            case e.AccountClosed():
                self._move(("active", "suspended", "closed"), "closed", actor)
                self._stop_seqs[_CLOSING].append(seq)
                self.has_been_closed = True
            case e.AccountReopened():
                self._move(("closed",), "suspended", actor)
                self._lifted_by_seq[seq].append(_CLOSING)
            case e.AgentRetired():
                self.retired_agents.add(event.agent)
            case e.PayeeRetired():
                self.retired_payees_at_ms[event.payee] = now_ms
            case e.PolicyPayeeSet(allowed=False):
                self.removed_at_ms.setdefault((event.agent, event.payee), now_ms)
                self._stop_seqs[_removal(event.agent, event.payee)].append(seq)
            case e.PolicyPayeeSet():
                self._allow(event.agent, (event.payee,), seq)
            case e.PolicySet():
                self._allow(event.agent, event.policy.payees, seq)
            case e.CredentialIssued(agent=str(agent)):
                self._check_is_working(agent)
            case e.PayeeSaved():
                is_retired = event.payee in self.retired_payees_at_ms
                self._require(not is_retired, "never stale", f"saves the retired {event.payee}")

    def check_answer(self, request: c.Request, seq: int, appended: bool) -> None:
        """For a command that was not refused. `seq` was the journal's head when it was answered."""
        match request.command:
            case c.SuspendAccount():
                is_written = seq in self._stop_seqs[_SUSPENSION]
            case c.DisallowPayee(agent=agent, payee=payee):
                is_written = seq in self._stop_seqs[_removal(agent, payee)]
            case c.CloseAccount():
                is_written = seq in self._stop_seqs[_CLOSING]
            case c.RetireAgent(agent=agent):
                is_written = agent in self.retired_agents
            case c.RetirePayee(payee=payee):
                is_written = payee in self.retired_payees_at_ms
            case _:
                is_written = True
        self._require(is_written, "never stale", "is told of a stop that is not written")
        for stop in self._lifted_by_seq.get(seq, ()) if appended else ():
            is_late = any((request.seen_seq or 0) < each < seq for each in self._stop_seqs[stop])
            command = type(request.command).__name__
            self._require(not is_late, "never stale", f"lets a late {command} undo {stop}")

    def stops(self, intent: Intent) -> dict[str, bool]:
        return {
            "closing": self.state == "closed",
            "suspension": self.state == "suspended",
            "agent's retirement": intent.terms.agent in self.retired_agents,
            "payee's retirement": _payee(intent) in self.retired_payees_at_ms,
            "removal": (intent.terms.agent, _payee(intent)) in self.removed_at_ms,
        }

    def payee_lost_at_ms(self, intent: Intent) -> int | None:
        removed_ms = self.removed_at_ms.get((intent.terms.agent, _payee(intent)))
        return removed_ms or self.retired_payees_at_ms.get(_payee(intent))

    def has_ended(self, agent: str) -> bool:
        return self.state == "closed" or agent in self.retired_agents

    def _move(self, sources: tuple[str, ...], state: str, actor: str) -> None:
        self._require(actor == "operator", "never outside the box", f"is made {state} by {actor}")
        self._require(self.state in sources, "never stale", f"goes from {self.state} to {state}")
        self.state = state

    def _allow(self, agent: str, payees: Iterable[str], seq: int) -> None:
        self._check_is_working(agent)
        for payee in payees:
            if self.removed_at_ms.pop((agent, payee), None):
                self._lifted_by_seq[seq].append(_removal(agent, payee))

    def _check_is_working(self, agent: str) -> None:
        is_retired = agent in self.retired_agents
        self._require(not is_retired, "never stale", f"gives authority to the retired {agent}")

    def _require(self, holds: bool, promise: Promise, otherwise: str) -> None:
        if not holds:
            raise Violation(promise, f"account {self._account} {otherwise}")


def _payee(intent: Intent) -> str:
    """A seller is none."""
    return "" if intent.terms.purchase else intent.terms.payee or ""
