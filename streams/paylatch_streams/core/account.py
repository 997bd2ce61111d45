"""An account's whole state: whose money it is, who may spend it, and on what."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Final, TypeVar

from msgspec.structs import replace

from paylatch_schemas.books import StatementLine
from paylatch_schemas.entry import GENESIS
from paylatch_schemas.payments import Route, Signature, Terms
from paylatch_schemas.policy import Policy
from paylatch_streams.core.access.state import Approver, Credential, Device, Person, Session
from paylatch_streams.core.accounts.payees.state import Payee, PayeeRequest
from paylatch_streams.core.accounts.state import Agent, RiskRating, Setup, Webhook, policy_key
from paylatch_streams.core.budgets.state import Spend
from paylatch_streams.core.budgets.windows import day_at
from paylatch_streams.core.cases.state import ClosedCase, UnmatchedLine
from paylatch_streams.core.delegations.state import Delegation
from paylatch_streams.core.mandates.state import Mandate, Run
from paylatch_streams.core.payments.duplicates.state import Listing, Lookalikes
from paylatch_streams.core.payments.state import UNSENT, Charge, Payment, Seller, settled_key
from paylatch_streams.core.refusals import not_found, retired
from paylatch_streams.core.tables import Change, Row, Rows, SparseTable, Table, always, never
from paylatch_streams.core.tasks.state import Task, UserContext
from paylatch_streams.core.wallets.state import WalletWatch

R = TypeVar("R")

HEAD: Final = "head"
EVERY_AGENT: Final = ""  # Stands for an agent in the key of the whole account's spend.
ONLY: Final = ""  # The key of a table that has one row.


class Head(Row):
    """The account's latest entry."""

    seq: int = 0
    hash: str = GENESIS
    at_ms: int = 0


def spend_key(agent: str, currency: str) -> str:
    return f"{agent}/{currency}"


def agent_of_spend_key(key: str) -> str:
    return key.partition("/")[0]


def key_id_of(credential: Credential) -> str:
    """Its ID without the agent's, which `agent_credential` puts in front."""
    return credential.id.rpartition("/")[2]


class Account:
    def __init__(
        self, ledger_id: str, account_id: str, rows: Rows, *, decides: bool = True
    ) -> None:
        """Unless it `decides`, it keeps none of the indexes that only decisions need."""
        self.decides = decides
        self.ledger_id = ledger_id
        self.id = account_id
        self._tables: list[Table[Any]] = []

        def table(name: str, kind: type[R], resident: Callable[[R], bool] = always) -> Table[R]:
            made = Table(rows, account_id, name, kind, resident)
            self._tables.append(made)
            return made

        self.heads = table(HEAD, Head)
        self.setups = table("setup", Setup)
        self.payees = table("payees", Payee)
        self.payees_at = table("destinations", list[str])  # All that ever had the destination.
        self.payee_requests = table("payee_requests", PayeeRequest, never)  # The latest, by payee.
        self.payees_asked_by = table("payees_asked", list[str])  # All that may still be waiting.
        self.rejected_payees = table("rejected_payees", bool, never)  # By ID, and by destination.
        self.agents = table("agents", Agent)
        self.policies = table("policies", Policy)
        self.spend = table("spend", Spend)
        self.credentials = table("credentials", Credential)
        self.credential_of_token = table("tokens", str)
        self.delegations = table("delegations", Delegation, never)
        self.delegation_of_token = table("delegate_tokens", str, never)
        self.delegations_of_agent = table("agent_delegations", str, never)  # In order.
        self.approvers = table("approvers", Approver)
        self.people = table("people", Person)
        self.devices = table("devices", Device)
        self.sessions = table("sessions", Session, never)
        self.payments = table("payments", Payment, Payment.is_live)
        self.live = table("live", bool, never)
        self.intent_of_key = table("keys", str, never)
        self.intent_of_case = table("cases", str, never)
        self.closed_cases = table("closed_cases", ClosedCase, never)
        self.case_closed_by = table("closings", str, never)  # By entry.
        self.watched = table("watched", bool, never)  # Ended, and still asked about.
        self.by_reference = table("references", Listing, never)
        self.by_numbers = table("numbers", Listing, never)
        self.ever_turned_down = SparseTable(rows, account_id, "ever_turned_down", bool)
        self._tables.append(self.ever_turned_down)  # Counterparties that the next two tables name.
        self.turned_down = table("turned_down", Listing, never)  # Rejected, or in doubt.
        self.latest_rejections = table("rejections", list[str], never)  # Newest first.
        self.lookalikes = table("lookalikes", dict[str, Lookalikes], never)  # Within, by mandate.
        self.risk_ratings = SparseTable(rows, account_id, "risk_ratings", RiskRating)
        self._tables.append(self.risk_ratings)
        self.settled_with = table("settled_with", str)  # The first payment, by rail and address.
        self.latest_intent = table("latest", str)  # Of an agent, and of it to one counterparty.
        self.sellers = table("sellers", Seller, never)
        self.undelivered = table("undelivered", list[str], never)  # Sent; by agent and request.
        self.intent_of_nonce = table("nonces", str, never)  # Those that sellers set, by rail.
        self.charges = table("charges", Charge, never)
        self.charge_of_provider_ref = table("charge_refs", str, never)
        self.undone_minor = table("undone", int, never)  # By counterparty, while it counts.
        self.key_of_provider_ref = table("provider_refs", str, never)  # By rail and that.
        self.quoted_by = table("quoted_keys", list[str], never)  # Payments whose text has a key.
        self.unsettled_refs = table("unsettled_refs", str, never)  # Heard before settlement.
        self.reconciled_days = table("reconciled_days", list[tuple[str, str]], never)
        self.imported_days = table("imported_days", dict[str, list[tuple[str, str]]], never)
        self.layouts = table("layouts", str, never)  # By funding source.
        self.layout_seqs = table("layout_seqs", int, never)  # When each last changed.
        self.wallet_watches = table("wallets", list[WalletWatch])  # By funding source.
        self.unreconciled = table("unreconciled", str, never)  # Settled; by funding, in order.
        self.unmatched_by_key = table("unmatched_by_key", list[StatementLine], never)  # By key.
        self.unmatched_lines = table("unmatched_lines", UnmatchedLine, never)  # By case.
        self.case_of_unmatched_key = table("unmatched_keys", str, never)
        self.open_unmatched = table("open_unmatched", str, never)  # By their place.
        self.lost_spend = SparseTable(rows, account_id, "lost_spend", dict[str, int])
        self._tables.append(self.lost_spend)
        self.case_of_lost_amount = table("lost_amounts", str, never)
        self.receipts = table("receipts", tuple[int, str], never)  # An entry, and what it states.
        self.webhooks = table("webhooks", Webhook)
        self.mandates = table("mandates", Mandate, Mandate.is_live)
        self.live_mandates = table("live_mandates", bool, never)
        self.runs = table("runs", Run, never)
        self.open_runs = table("open_runs", str, never)  # By agent, in order.
        self.runs_of_mandate = table("mandate_runs", str, never)
        self.signal_ids = table("signal_ids", bool, never)
        self.signals = table("signals", str, never)  # The latest value under each name.
        self.contexts = table("contexts", UserContext, never)
        self.tasks = table("tasks", Task, never)
        self.tasks_of_agent = table("agent_tasks", str, never)
        self.running_tasks = table("running_tasks", str, never)  # In order.
        self.inbox = table("inbox", str, never)  # Unanswered, in order.
        self.in_run_or_task = table("in_run_or_task", bool, never)  # Live payments that name one.
        self.entry_hashes = table("hashes", bytearray, never)  # Of several entries in a row.

    @property
    def head(self) -> Head:
        return self.heads.get(ONLY) or Head()

    @cached_property
    def setup(self) -> Setup:
        """The row is made once, and from then on only edited."""
        return self.setups[ONLY]

    @property
    def is_open(self) -> bool:
        return self.heads.get(ONLY) is not None

    def today(self, now_ms: int) -> str:
        return day_at(self.setup.timezone, now_ms)

    def policy_of(self, agent: str, version: int | None = None) -> Policy:
        """The agent's present policy, or an earlier version, which no longer has its payees."""
        return self.policies[policy_key(agent, version or self.agents[agent].policy_version)]

    def policy_for(self, terms: Terms, version: int | None = None) -> Policy:
        """As it reads in the payment's currency."""
        policy = self.policy_of(terms.agent, version)
        return policy.in_currency(terms.currency) if policy.other_currencies else policy

    def spend_of(self, agent: str, currency: str) -> Spend:
        spend = self.spend.get(spend_key(agent, currency)) or Spend.nothing()
        lost_by_day = self.lost_spend.get(currency)
        return replace(spend, lost_by_day=lost_by_day) if lost_by_day else spend

    def currencies_spent(self) -> set[str]:
        return {key.partition("/")[2] for key, _ in self.spend.items()}

    def charge_at(self, rail: str, provider_ref: str) -> Charge | None:
        return self.charges.get(self.charge_of_provider_ref.get(f"{rail}/{provider_ref}") or "")

    def risk_rating_of(self, subject: str, name: str) -> RiskRating:
        return self.risk_ratings.get(f"{subject}/{name}") or RiskRating()

    def is_retired_payee(self, payee_id: str) -> bool:
        return (payee := self.payees.get(payee_id)) is not None and payee.retired

    def has_settled_with(self, route: Route | None) -> bool:
        return route is not None and bool(self.settled_with.get(settled_key(route)))

    def vouches(self, signed: Signature | None) -> bool:
        """Whether there is a signature, by a key that is still enrolled."""
        if signed is None:
            return False
        approver = self.approvers[signed.approver]
        return approver.public_key == signed.public_key and not approver.revoked

    def is_frozen(self, payment: Payment) -> bool:
        return payment.status in UNSENT and self.agents[payment.terms.agent].is_frozen

    def take_changes(self, into: list[Change]) -> None:
        for table in self._tables:
            if table.unsaved:
                table.take_changes(into)


def find_agent(account: Account, agent_id: str, asking_agent: str | None = None) -> Agent:
    agent = account.agents.get(agent_id)
    if agent is None or asking_agent not in (None, agent_id):
        raise not_found("agent", agent_id)
    return agent


def find_working_agent(account: Account, agent_id: str) -> Agent:
    if (agent := find_agent(account, agent_id)).retired:
        raise retired("agent", agent_id)
    return agent


def refuse_retired_payee(account: Account, payee_id: str) -> None:
    if account.is_retired_payee(payee_id):
        raise retired("payee", payee_id)


def find_payee(account: Account, payee_id: str) -> Payee:
    if (payee := account.payees.get(payee_id)) is None:
        raise not_found("payee", payee_id)
    return payee


def find_payee_request(
    account: Account, payee_id: str, asking_agent: str | None = None
) -> PayeeRequest:
    request = account.payee_requests.get(payee_id)
    if request is None or asking_agent not in (None, request.agent):
        raise not_found("request for payee", payee_id)
    return request


def find_payment(
    account: Account,
    intent_id: str,
    asking_agent: str | None = None,
    asking_delegate: str | None = None,
) -> Payment:
    payment = account.payments.get(intent_id)
    if (
        payment is None
        or asking_agent not in (None, payment.terms.agent)
        or asking_delegate not in (None, *payment.lineage)
    ):
        raise not_found("payment", intent_id)
    return payment


def find_delegation(
    account: Account,
    delegation_id: str,
    asking_agent: str | None = None,
    asking_delegate: str | None = None,
) -> Delegation:
    found = account.delegations.get(delegation_id)
    if (
        found is None
        or asking_agent not in (None, found.agent)
        or asking_delegate not in (None, *found.lineage)
    ):
        raise not_found("delegation", delegation_id)
    return found
