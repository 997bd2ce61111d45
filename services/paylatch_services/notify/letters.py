"""Who is mailed about what, and in which words.

None of them is a provider's. An agent's are only in a request for a payee, and marked as its own.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Final, Literal, NamedTuple
from urllib.parse import quote

import msgspec

from paylatch_common.text import visible
from paylatch_schemas import events as e
from paylatch_schemas.entry import Entry
from paylatch_schemas.payments import Destination
from paylatch_schemas.record import Record, sha256_hex
from paylatch_schemas.times import parse_time
from paylatch_services.console.formats import money
from paylatch_services.console.language import N_, translate
from paylatch_services.console.phrases import Reader
from paylatch_services.console.reasons import REASONS, VOIDED, name_of_actor, outcome_of
from paylatch_services.notify.notice import Notice
from paylatch_services.operations.deliveries import Address
from paylatch_streams.core.access.state import Person
from paylatch_streams.core.account import Account
from paylatch_streams.core.accounts.payees.requests import status_of
from paylatch_streams.core.budgets.windows import local_time
from paylatch_streams.core.payments.state import Payment, Status
from paylatch_streams.core.policy.briefing import Briefing

Kind = Literal["approval", "payee_request", "case"]
_Say = Callable[[str], str]

_SIGNERS: Final = ("owner", "approver")
_READERS: Final = {"approval": _SIGNERS, "payee_request": _SIGNERS, "case": ("owner",)}
_FOLDERS: Final = {"approval": "approvals", "payee_request": "payee-requests", "case": "cases"}
# What a mail program takes for part of a link: a host's dot, in any script, or a scheme's colon.
_LINKING: Final = re.compile(r"[.\u3002\uff0e\uff61](?=[\w-]{2}|\d)|:(?=\S)")


class Matter(Record, frozen=True):
    """The body of a mail's notice. The words are chosen only when it is sent."""

    seq: int
    kind: Kind
    id: str  # Of the intent, the payee or the case.
    round: int = 0
    is_last: bool = False  # It reaches the limit on mails of its kind.

    @classmethod
    def of(cls, notice: Notice) -> "Matter":
        return msgspec.json.decode(notice.body, type=cls)

    @property
    def body(self) -> str:
        return msgspec.json.encode(self).decode()


class Letter(NamedTuple):
    attachment: str  # It holds the reader's address.
    language: str
    subject: str
    text: str


class _Story(NamedTuple):
    subject: str
    opening: str
    facts: dict[str, str]
    more: tuple[str, ...] = ()  # Paragraphs, in the reader's language.


def mails_of(entry: Entry, account: Account) -> Iterator[tuple[Address, Notice]]:
    """Call it after applying `entry` and before applying the next, which may change the account."""
    for index, fact in enumerate(entry.events):
        match fact:
            case e.ApprovalRequested():
                matter = Matter(entry.seq, "approval", fact.intent_id, fact.round)
            case e.PayeeRequested():
                matter = Matter(entry.seq, "payee_request", fact.payee)
            case e.CaseOverdue() | e.StrayLineFound():  # An unmatched line's case has no timer.
                matter = Matter(entry.seq, "case", fact.case)
            case _:
                continue
        for person in account.people.values():
            if _is_reader(account, person, matter):
                id = sha256_hex(f"{entry.hash}/{index}/{person.id}".encode())[:32]
                notice = Notice(id, parse_time(entry.at), matter.body)
                yield Address.of_person(account.id, person.id), notice


def write_letter(
    account: Account, person_id: str, matter: Matter, origin: str, now_ms: int
) -> Letter | None:
    """None if the matter has been dealt with, or is no longer this person's to hear of."""
    person = account.people.get(person_id)
    if person is None or not _is_reader(account, person, matter):
        return None

    def say(message: str) -> str:
        return translate(person.language, message)

    match matter.kind:
        case "approval":
            story = _of_approval(account, matter, say, person.language)
        case "payee_request":
            story = _of_payee_request(account, matter, say, now_ms)
        case "case":
            story = _of_case(account, matter, say)
    if story is None:
        return None

    # Whoever is signed in to another account is then not shown its payment of the same ID.
    listing, named = f"{origin}/console/{_FOLDERS[matter.kind]}", f"?account={_in_link(account.id)}"
    facts = {N_("Account"): account.id, **story.facts}
    paragraphs = [
        say(story.opening),
        _listed(facts, say),
        *story.more,
        f"{listing}/{_in_link(matter.id)}{named}",
    ]
    if matter.is_last:
        warning = N_(
            "You have had many emails like this one, so the next ones may be left out. "
            "Everything that waits for you is listed here:"
        )
        paragraphs.append(f"{say(warning)}\n{listing}{named}")
    subject = say(story.subject) % {"account": account.id, "amount": story.facts.get("Amount")}
    return Letter(person.attachment or "", person.language, subject, "\n\n".join(paragraphs))


def _in_link(id: str) -> str:
    """Mail programs leave a final dot or colon out of a link."""
    return quote(id, safe="").replace(".", "%2E")


def _listed(facts: dict[str, str], say: _Say) -> str:
    return "\n".join(f"{say(label)}: {visible(value)}" for label, value in facts.items())


def _when(account: Account, at_ms: int) -> str:
    return f"{local_time(account.setup.timezone, at_ms):%Y-%m-%d %H:%M %Z}"


def _why_asked(account: Account, payment: Payment, say: _Say, language: str) -> Iterator[str]:
    reader = Reader(language, account.setup.timezone, may_quote=False)  # An agent chooses IDs.
    lines = [say(N_("Why a person is asked"))]
    for check in payment.approval.escalations if payment.approval else ():
        lines.append(f"- {say(REASONS[check.rule])}")
        if figures := reader.words_for(check.detail):
            lines.append(f"  {figures}")
    yield "\n".join(lines)
    earlier, change, voided, seller = Briefing.of(account, payment)
    if seller is not None:
        record = {
            N_("Purchases paid to this seller"): str(seller.paid),
            N_("Of those, not delivered"): str(seller.undelivered),
        }
        yield _listed(record, say)
    for other in earlier:
        facts = {
            N_("Proposed"): _when(account, other.created_at_ms),
            **_facts_of(account, other, say),
            N_("Outcome"): say(outcome_of(other)),
        }
        yield f"{say(N_('The earlier payment'))}\n{_listed(facts, say)}"
    if change is not None:
        facts = {
            N_("Old destination"): change.old or say(N_("None on this rail")),
            N_("New destination"): change.new,
            N_("Changed by"): f"{name_of_actor(change.actor)}, {_when(account, change.at_ms)}",
        }
        yield _listed(facts, say)
    if voided is not None:
        yield "\n".join([say(VOIDED), *(f"- {say(REASONS[cause])}" for cause in voided.causes)])


def _is_reader(account: Account, person: Person, matter: Matter) -> bool:
    has_address = person.attachment is not None
    has_access = not person.removed and account.setup.state != "closed"
    return has_address and has_access and person.role in _READERS[matter.kind]


def _of_approval(account: Account, matter: Matter, say: _Say, language: str) -> _Story | None:
    payment = account.payments.get(matter.id)
    if payment is None or payment.status is not Status.AWAITING_APPROVAL:
        return None
    if payment.approval is None or payment.approval.number != matter.round:
        return None
    return _Story(
        N_("Approval needed: %(amount)s (%(account)s)"),
        N_("A payment waits for approval. Open the link to approve or reject it."),
        _facts_of(account, payment, say),
        tuple(_why_asked(account, payment, say, language)),
    )


def _of_payee_request(account: Account, matter: Matter, say: _Say, now_ms: int) -> _Story | None:
    request = account.payee_requests.get(matter.id)
    if request is None or request.seq != matter.seq:  # A later request has its own mail.
        return None
    if status_of(account, request, now_ms) != "awaiting_approval":
        return None

    def described(heading: str, name: str, destinations: Iterable[Destination]) -> str:
        lines = [(say(N_("Name")), name)]
        lines += [(f"{say(N_('Destination'))} ({to.rail})", to.address) for to in destinations]
        return "\n".join([say(heading), *(f"{label}: {_inert(text)}" for label, text in lines)])

    unverified = N_("The agent's own words, which nobody has verified")
    more = [described(unverified, request.name, request.destinations)]
    if (saved := account.payees.get(request.payee)) is not None:
        exists = N_("This payee exists already. As it is saved now")
        more.append(described(exists, saved.name, saved.destinations))
    more.append(say(N_("Confirm the destination with the payee, by a way that you already trust.")))
    return _Story(
        N_("An agent asks for a payee (%(account)s)"),
        N_("An agent asks to be allowed to pay a payee. Open the link to approve or reject it."),
        {N_("Agent"): request.agent},
        tuple(more),
    )


def _inert(text: str) -> str:
    """An agent must not get a link of its own into a mail that approvers trust."""
    return _LINKING.sub(r"[\g<0>]", visible(text))


def _of_case(account: Account, matter: Matter, say: _Say) -> _Story | None:
    if (unmatched := account.unmatched_lines.get(matter.id)) is not None:
        if unmatched.closed:
            return None
        return _Story(
            N_("Unexplained line on a bank statement: %(amount)s (%(account)s)"),
            N_("A bank statement has a line that matches no payment. Open the link to see it."),
            {N_("Amount"): money(unmatched.line.amount_minor, unmatched.line.currency)},
        )
    payment = account.payments.get(account.intent_of_case.get(matter.id) or "")
    if payment is None or payment.case is None or payment.case.id != matter.id:
        return None
    return _Story(
        N_("Overdue case: %(amount)s (%(account)s)"),
        N_("A case about a payment is past its due time. Open the link to see what is needed."),
        _facts_of(account, payment, say),
    )


def _facts_of(account: Account, payment: Payment, say: _Say) -> dict[str, str]:
    terms, payee = payment.terms, account.payees.get(payment.terms.payee or "")
    amount = money(terms.amount_minor, terms.currency)
    if payment.awaits_capture:
        amount = say(N_("up to %(amount)s")) % {"amount": amount}
    facts = {N_("Agent"): terms.agent, N_("Amount"): amount}
    if terms.execute_at_ms is not None:
        facts[N_("Due date")] = _when(account, terms.execute_at_ms)
    if terms.purchase is not None:  # Not the URL: an agent wrote it, and mail would link it.
        return {**facts, N_("Seller"): terms.payee or "", N_("Recipient"): terms.purchase.recipient}
    return facts if payee is None else {**facts, N_("Payee"): payee.name}
