"""The workload in the ledger's own commands, and a memory of all that was proposed."""

from collections.abc import Iterator, Sequence
from random import Random
from typing import Final

import msgspec

from benchmarks.throughput import workload
from benchmarks.throughput.workload import AGENTS, PAYEES, Intent, Wrong
from paylatch_schemas import commands as c
from paylatch_schemas.identifiers import shard_of_account, token_digest
from paylatch_schemas.minting import new_token
from paylatch_schemas.payments import Claims, Destination, Funding, Terms
from paylatch_schemas.policy import Policy
from paylatch_streams.ledger.clock import wall_ms

RAIL: Final = "instant"
CURRENCY: Final = "EUR"

_POLICY: Final = Policy(CURRENCY, workload.PER_PAYMENT, PAYEES, workload.DAILY, workload.MONTHLY)


def agent_name(number: int) -> str:
    return f"agent-{number}"


def terms_of(intent: Intent) -> Terms:
    reference = f"INV-{intent.id[-17:]}"
    return Terms(agent_name(intent.agent), intent.amount_minor, CURRENCY, intent.payee, reference)


def _bearer(token: str) -> c.Caller:
    return c.Caller("token", token_digest=token_digest(token))


class Fleet:
    """Agent n belongs to account n modulo the number of accounts."""

    def __init__(self, accounts: int) -> None:
        self.accounts = [f"account-{number}" for number in range(accounts)]
        self.tokens = [new_token(self.account_of(agent)) for agent in range(AGENTS)]
        self.allowed = 0  # How many. They are numbered from 0.
        self.denied: dict[str, Intent] = {}
        self._callers = [*map(_bearer, self.tokens)]
        self._random = Random(1)

    def account_of(self, agent: int) -> str:
        return self.accounts[agent % len(self.accounts)]

    def set_up(self) -> Iterator[list[c.Request]]:
        """The requests that open the accounts, then add their payees, then their agents."""
        owners = {account: _bearer(new_token(account)) for account in self.accounts}

        def opening(account: str) -> c.Request:
            funding = (Funding("main", RAIL, f"{account}-main"),)
            command = c.OpenAccount("UTC", funding, owners[account].token_digest or "")
            return c.Request("set-up", c.Caller("operator"), command, account)

        def by_owner(account: str, command: c.Command) -> c.Request:
            return c.Request("set-up", owners[account], command, account)

        yield [*map(opening, self.accounts)]
        yield [
            by_owner(account, c.SavePayee(payee, payee, (Destination(RAIL, f"{payee}-iban"),)))
            for account in self.accounts
            for payee in PAYEES
        ]
        yield [
            by_owner(self.account_of(n), c.CreateAgent(agent_name(n), _POLICY, token_digest(token)))
            for n, token in enumerate(self.tokens)
        ]

    def draw(self, count: int) -> list[Intent]:
        """New intents. The checks expect each of them in the journal."""
        self.allowed += count
        return [*map(workload.numbered, range(self.allowed - count, self.allowed))]

    def take_back(self, count: int) -> None:
        """The latest intents were not sent after all."""
        self.allowed -= count

    def find(self, intent_id: str) -> tuple[int, Intent]:
        """A drawn intent and its place: the allowed come first, and then the denied."""
        if intent_id in self.denied:
            return self.allowed + [*self.denied].index(intent_id), self.denied[intent_id]
        number = workload.number_in(intent_id) or 0
        intent = workload.numbered(number) if 0 <= number < self.allowed else None
        if intent is None or intent.id != intent_id:
            raise Wrong(f"only what was proposed is recorded: found {intent_id!r}")
        return number, intent

    def draw_forbidden(self) -> list[Intent]:
        intents = workload.forbidden(self._random)
        self.denied.update((intent.id, intent) for intent in intents)
        return intents

    def request(self, intent: Intent, reply_to: str | None = None) -> c.Request:
        command = c.ProposePayment(intent.id, terms_of(intent), wall_ms(), Claims())
        account = self.account_of(intent.agent)
        return c.Request("1", self._callers[intent.agent], command, account, reply_to)

    def records(
        self, intents: Sequence[Intent], shards: int, last_replies_to: str | None = None
    ) -> list[tuple[int, bytes]]:
        """Each proposal with its partition. Only a partition's last may ask for a reply."""
        placed = [(shard_of_account(self.account_of(i.agent), shards), i) for i in intents]
        lasts = set(dict(placed).values())
        return [
            (shard, msgspec.json.encode(self.request(i, last_replies_to if i in lasts else None)))
            for shard, i in placed
        ]
