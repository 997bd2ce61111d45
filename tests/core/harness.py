"""Drives one shard as the ledger process does, with rows in memory and a virtual clock.

Requests, replies and entries all pass through their real encodings, so any test fails if the
shard writes something that cannot be read back.
"""

import base64
import hashlib
from collections import Counter
from collections.abc import Iterable
from functools import cache
from itertools import count

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from paylatch_schemas import commands as c
from paylatch_schemas.delegations import DelegationTerms
from paylatch_schemas.entry import Entry, unseal
from paylatch_schemas.money import format_amount, parse_amount
from paylatch_schemas.payments import Claims, Destination, Funding, Terms
from paylatch_schemas.policy import Caps, Policy
from paylatch_schemas.record import canonical, sha256_hex
from paylatch_schemas.settling import Answer, Evidence, Job, Offer, RailProfile
from paylatch_schemas.times import parse_time
from paylatch_services.console.phrases import Reader
from paylatch_streams.core.access.approvers import endorsement_statement
from paylatch_streams.core.account import Account
from paylatch_streams.core.accounts.payees.changes import payee_statement
from paylatch_streams.core.accounts.payees.requests import request_statement
from paylatch_streams.core.cases.findings import finding_statement
from paylatch_streams.core.engine.replica import Replica
from paylatch_streams.core.engine.replies import Reply
from paylatch_streams.core.engine.shard import Shard
from paylatch_streams.core.engine.snapshots import Allowance, Snapshot
from paylatch_streams.core.payments.state import Payment
from paylatch_streams.core.policy.approvals import approval_statement
from paylatch_streams.core.tables import MemoryRows

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

LEDGER_ID = "test-ledger"
ACCOUNT = "acme"
FUNDING = (Funding("main", "bank", "acme-current"),)

# The three kinds of rail. All are named "bank", so that one account fits any of them.
FENCING = RailProfile(
    "bank",
    key_retention_ms=DAY,
    can_fence=True,
    timeout_ms=10 * SECOND,
    inquire_after_ms=2 * SECOND,
    case_after_ms=15 * MINUTE,
)
DEDUPLICATING = msgspec.structs.replace(FENCING, can_fence=False)
BARE = msgspec.structs.replace(DEDUPLICATING, key_retention_ms=0)

_words_for = cache(Reader("zh-Hans", "UTC").words_for)


def digest(token: str) -> str:
    return sha256_hex(token.encode())


def bearer(token: str) -> c.Caller:
    """The holder of a token. The owner's is "owner", and an agent's first is its ID."""
    return c.Caller("token", token_digest=digest(token))


OPERATOR = c.Caller("operator")
OWNER = bearer("owner")
SETTLER = c.Caller("settler", "settler-1")
PROVIDER = c.Caller("rail", "bank")
WATCH = c.Caller("watch")


def policy(currency="EUR", payees=("nord",), per_payment="150", **fields) -> Policy:
    """Amounts are decimal strings under the API's names, as in `policy(daily="100")`."""
    fields["per_payment"] = per_payment
    for name in ("per_payment", "daily", "monthly", "approval_above", "new_payee_cap"):
        if name in fields:
            fields[f"{name}_minor"] = parse_amount(fields.pop(name), currency, allow_zero=True)
    return Policy(currency=currency, payees=tuple(payees), **fields)


def account_caps(daily=None, monthly=None, currency="EUR") -> c.SetAccountCaps:
    amounts = (amount and parse_amount(amount, currency) for amount in (daily, monthly))
    return c.SetAccountCaps((Caps(currency, *amounts),))


class Device:
    """An approver's Ed25519 key. The same seed always gives the same key."""

    def __init__(self, approver: str, seed: str | None = None, person: str | None = None) -> None:
        self.approver = approver
        self.person = person or approver
        secret = hashlib.sha256((seed or approver).encode()).digest()
        self._key = Ed25519PrivateKey.from_private_bytes(secret)
        self.public_key = base64.b64encode(self._key.public_key().public_bytes_raw()).decode()

    def sign(self, text: str) -> c.Signed:
        signature = base64.b64encode(self._key.sign(text.encode())).decode()
        return c.Signed(self.approver, text, signature)


ANNA = Device("anna")


def refusal(reply: Reply) -> str | None:
    """The code with which a command was refused, if it was."""
    return reply.refused.code if reply.refused else None


def replay(lines: Iterable[bytes], rows: MemoryRows | None = None) -> Replica:
    """Applies journal lines to `rows`, or to nothing but memory."""
    rows = rows or MemoryRows()
    replica = Replica(LEDGER_ID, rows)
    for line in lines:
        replica.apply(unseal(line))
        rows.save(replica.take_changes())
    return replica


class Ledger:
    """`send` returns any reply. `do`, and the verbs that set things up, fail on a refusal."""

    def __init__(self, at: str = "2026-03-10T09:00:00Z", rail: RailProfile = FENCING) -> None:
        self.now_ms = parse_time(at)
        self.rail = rail
        self.may_send = True
        self.lines: list[bytes] = []
        self.entries: list[Entry] = []
        self.work_replies: list[Reply] = []
        self.rows = MemoryRows()
        self.shard = Shard(Replica(LEDGER_ID, self.rows))
        self._request_ids = count(1)

    @classmethod
    def ready(cls, at="2026-03-10T09:00:00Z", rail=FENCING, timezone="UTC", **terms) -> "Ledger":
        """Account acme with payee nord, approver anna, and agent ops under `policy(**terms)`."""
        ledger = cls(at, rail)
        ledger.open_account(timezone)
        ledger.save_payee("nord")
        ledger.add_agent("ops", **terms)
        ledger.enrol(ANNA)
        return ledger

    # Requests and time

    def send(self, command, by=OWNER, *, account=..., **envelope) -> Reply | None:
        """One step of the ledger. `envelope` may hold `seen_seq` and `attachment`."""
        account = ACCOUNT if account is ... else account
        request = c.Request(f"request-{next(self._request_ids)}", by, command, account, **envelope)
        reply = self.shard.handle(
            msgspec.json.decode(canonical(request), type=c.Request), self.now_ms
        )
        reply = reply and _as_received(reply)
        self._finish_step()
        return reply

    def do(self, command, by=OWNER, **envelope) -> Reply:
        reply = self.send(command, by, **envelope)
        assert reply.refused is None, reply.refused
        return reply

    def advance(self, ms: int) -> None:
        """Lets time pass, waking whenever the shard asks to be woken."""
        until_ms = self.now_ms + ms
        while self._wake(until_ms):
            pass
        self.now_ms = until_ms
        self._finish_step()

    def advance_to(self, time: str) -> None:
        self.advance(parse_time(time) - self.now_ms)

    def restart(self) -> None:
        """A new process that finds the saved rows."""
        self.shard = Shard(Replica(LEDGER_ID, self.rows))
        self._finish_step()

    def rebuild(self) -> None:
        """A new process that finds only the journal."""
        self.rows = MemoryRows()
        replay(self.lines, self.rows)
        self.restart()

    def outage(self, ms: int) -> None:
        """No process runs for this long, and then a new one starts."""
        self.now_ms += ms
        self.restart()

    def _wake(self, until_ms: int) -> bool:
        wake_ms = self.shard.next_wake_ms()
        if wake_ms is None or wake_ms > until_ms:
            return False
        self.now_ms = max(self.now_ms, wake_ms)
        self._finish_step()
        return True

    def _finish_step(self) -> None:
        for _ in range(100):
            self.shard.fire_timers(self.now_ms)
            for _, reply in self.shard.hand_out_work(self.now_ms, may_send=self.may_send):
                self.work_replies.append(_as_received(reply))
            for sealed in self.shard.take_entries():
                assert unseal(sealed.line) == sealed.entry
                self.lines.append(sealed.line)
                self.entries.append(sealed.entry)
            self.rows.save(self.shard.replica.take_changes())
            wake_ms = self.shard.next_wake_ms()
            if wake_ms is None or wake_ms > self.shard.latest_ms:
                return
        raise AssertionError("the shard spins: it keeps asking to be woken at once")

    # The operator and the owner

    def open_account(self, timezone="UTC", funding=FUNDING, account=...) -> Reply:
        return self.do(c.OpenAccount(timezone, funding, digest("owner")), OPERATOR, account=account)

    def save_payee(self, payee: str, address: str | None = None, rail="bank", **envelope) -> Reply:
        destinations = (Destination(rail, address or f"{payee}-iban"),)
        return self.do(c.SavePayee(payee, payee.title(), destinations), **envelope)

    def sign_payee(self, payee: str, device=ANNA) -> Reply:
        text = payee_statement(self.account, payee, self.now_ms).text
        return self.send(c.SignPayeeChange(payee, device.sign(text)))

    def categorise(self, payee: str, category: str | None) -> Reply:
        destinations = (Destination("bank", f"{payee}-iban"),)
        return self.do(c.SavePayee(payee, payee.title(), destinations, category))

    def add_agent(self, agent: str, **terms) -> Reply:
        return self.do(c.CreateAgent(agent, policy(**terms), digest(agent)))

    def set_policy(self, agent="ops", **terms) -> Reply:
        return self.do(c.SetPolicy(agent, policy(**terms)))

    def pause(self, agent="ops") -> Reply:
        return self.do(c.PauseAgent(agent))

    def resume(self, agent="ops") -> Reply:
        return self.do(c.ResumeAgent(agent))

    def enrolment(self, device: Device, endorser: Device | None = None) -> c.EnrolApprover:
        name, key = device.approver, device.public_key
        text = endorsement_statement(self.account, name, device.person, key, self.now_ms).text
        endorsement = endorser.sign(text) if endorser else None
        return c.EnrolApprover(name, device.person, name.title(), "phone", key, endorsement)

    def enrol(self, device: Device, endorser: Device | None = None, by=OWNER) -> Reply:
        return self.do(self.enrolment(device, endorser), by)

    # Agents and approvers

    def intent(
        self,
        intent_id: str,
        amount="40",
        *,
        agent="ops",
        payee="nord",
        currency="EUR",
        reference=...,
        refund_of=None,
        reverses=None,
        run=None,
        task=None,
        invoice_total=None,
        execute_at=None,
        hold=False,
        delegation=None,
        **claims,
    ) -> c.ProposePayment:
        """The reference is the intent's ID unless one is given, or None."""
        reference = intent_id if reference is ... else reference
        payee = None if refund_of or reverses else payee
        minor = parse_amount(amount, currency)
        total = invoice_total and parse_amount(invoice_total, currency)
        ties = (refund_of, reverses, run, task)
        terms = Terms(agent, minor, currency, payee, reference, *ties, total)
        due_ms = parse_time(execute_at) if isinstance(execute_at, str) else execute_at
        terms = msgspec.structs.replace(
            terms, execute_at_ms=due_ms, is_hold=hold, delegation=delegation
        )
        return c.ProposePayment(intent_id, terms, self.now_ms, Claims(**claims))

    def propose(self, intent_id: str, amount="40", **fields) -> Payment:
        """The payment as decided. Takes what `intent` takes."""
        intent = self.intent(intent_id, amount, **fields)
        snapshot = self.do(intent, bearer(intent.terms.delegation or intent.terms.agent)).snapshot
        for check in snapshot.checks():
            assert _words_for(check.detail), f"the console has no words for {check}"
        return snapshot.payment

    def capture(self, intent_id: str, amount: str, by=None) -> Reply:
        terms = self.payment(intent_id).terms
        command = c.CapturePayment(intent_id, parse_amount(amount, terms.currency))
        return self.send(command, by or bearer(terms.delegation or terms.agent))

    def delegate(
        self, name: str, total="60", *, by="ops", life_ms=DAY, per_payment=None, **limits
    ) -> Reply:
        """Its token is its ID. `by` is an agent, or a delegation."""
        currency = limits.pop("currency", "EUR")
        most = per_payment and parse_amount(per_payment, currency)
        ends_ms = limits.pop("expires_at_ms", self.now_ms + life_ms)
        terms = DelegationTerms(currency, parse_amount(total, currency), ends_ms, most, **limits)
        return self.send(c.Delegate(name, terms, digest(name)), bearer(by))

    def request_payee(self, payee: str, address=None, *, by="ops", name=None, **more) -> Reply:
        destinations = (Destination(more.pop("rail", "bank"), address or f"{payee}-iban"),)
        command = c.RequestPayee(payee, name or payee.title(), destinations, **more)
        return self.send(command, bearer(by))

    def request_statement(self, payee: str, verdict="approve"):
        request = self.account.payee_requests[payee]
        return request_statement(self.account, request, verdict, self.now_ms)

    def sign_request(self, payee: str, verdict="approve", device=ANNA, by=OWNER) -> Reply:
        signed = device.sign(self.request_statement(payee, verdict).text)
        return self.send(c.AnswerPayeeRequest(payee, signed), by)

    def statement(self, intent_id: str, verdict="approve"):
        return approval_statement(self.account, self.payment(intent_id), verdict, self.now_ms)

    def sign(self, intent_id: str, verdict="approve", device=ANNA) -> Reply:
        signed = device.sign(self.statement(intent_id, verdict).text)
        return self.send(c.AnswerApproval(intent_id, signed))

    def finding(self, intent_id: str, finding: str, provider_ref=None, clear_to=None):
        case = self.payment(intent_id).case.id
        return finding_statement(self.account, case, finding, provider_ref, self.now_ms, clear_to)

    def close_case(self, statement, device=ANNA) -> Reply:
        return self.send(c.CloseCase(statement.case, device.sign(statement.text)))

    # The settler and the provider

    def ask_for_work(self, *, within_ms=0, room=10, sends=None) -> list[Job]:
        """The first jobs that come up, at once or as time passes. No request stays behind."""
        offers = (Offer(self.rail, room, room if sends is None else sends),)
        until_ms = self.now_ms + within_ms
        while True:
            self.work_replies.clear()
            self.send(c.RequestWork(offers, until_ms + 1), SETTLER, account=None)
            while not self.work_replies and self._wake(until_ms):
                pass
            if not self.work_replies:
                self.now_ms = until_ms
                self.send(c.RequestWork((), 0), SETTLER, account=None)
                return []
            if jobs := self.work_replies[0].jobs:
                return list(jobs)

    def next_job(self, within_ms=10 * MINUTE) -> Job:
        [job] = self.ask_for_work(within_ms=within_ms, room=1)
        return job

    def report(self, job: Job, result: str, **answer) -> Reply:
        """What the rail told the settler. A success is complete unless `answer` spoils it."""
        found = _answer(job, result, answer)
        evidence = Evidence(job.action, job.rail, job.order.key, found, job.permit)
        return self.do(c.ReportEvidence(evidence), SETTLER, account=None)

    def callback(self, job: Job, result: str, **answer) -> Reply:
        """What the provider says, unasked, about the job's key."""
        evidence = Evidence("callback", job.rail, job.order.key, _answer(job, result, answer))
        return self.do(c.ReportEvidence(evidence), PROVIDER, account=None)

    def work(self, action: str, result: str, **answer) -> Job:
        """Waits for the next job, which must be `action`, and reports `result` for it."""
        job = self.next_job()
        assert job.action == action, job
        self.report(job, result, **answer)
        return job

    def pay(self, intent_id: str, amount="40", **fields) -> Job:
        """Proposes a payment and settles it."""
        self.propose(intent_id, amount, **fields)
        return self.work("send", "succeeded")

    # What is so

    @property
    def account(self) -> Account:
        return self.shard.replica.account(ACCOUNT)

    @property
    def seq(self) -> int:
        return self.account.head.seq

    def payment(self, intent_id: str) -> Payment:
        return self.account.payments[intent_id]

    def snapshot(self, intent_id: str) -> Snapshot:
        return Snapshot.of(self.account, self.payment(intent_id))

    def status(self, intent_id: str) -> str:
        """Such as "authorized" or, with a reason, "denied: daily_limit"."""
        payment = self.payment(intent_id)
        return f"{payment.status}: {payment.reason}" if payment.reason else str(payment.status)

    def decide(self, amount="40", **fields) -> str:
        """The status that a new intent gets. Takes what `intent` takes."""
        return self.status(self.propose(f"intent-{self.seq}", amount, **fields).intent_id)

    def sent(self) -> list[str]:
        """The intents that a settler which asks now is told to send."""
        return [job.order.intent_id for job in self.ask_for_work() if job.action == "send"]

    def case(self, intent_id: str) -> str | None:
        """The cause of the payment's open case."""
        case = self.payment(intent_id).case
        return case.cause if case else None

    def balances(self) -> dict[str, int]:
        """The sum of the journal's postings, for each account that has any."""
        totals = Counter()
        for event in (event for entry in self.entries for event in entry.events):
            for posting in getattr(event, "postings", ()):
                totals[posting.account] += posting.amount_minor
        return dict(totals)

    def allowance(self, agent="ops") -> Allowance:
        return Allowance.of(self.account, self.account.agents[agent])

    def used(self, agent="ops") -> tuple[str, str]:
        """What is used of today and of this month, with reservations."""
        allowance = self.allowance(agent)
        windows = allowance.daily_and_monthly(self.now_ms)
        return tuple(format_amount(each.used_minor, allowance.policy.currency) for each in windows)


def _as_received(reply: Reply) -> Reply:
    return msgspec.msgpack.decode(msgspec.msgpack.encode(reply), type=Reply)


def _answer(job: Job, result: str, fields: dict) -> Answer:
    order = job.order
    proof = {
        "provider_ref": f"ref-{order.key[-8:]}",
        "amount_minor": order.amount_minor,
        "currency": order.currency,
    }
    return Answer(result, **(proof | fields if result in ("succeeded", "returned") else fields))
