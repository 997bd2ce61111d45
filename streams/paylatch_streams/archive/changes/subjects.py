"""Whose history each kind of event belongs to, and which parts of them it may change."""

from collections.abc import Callable, Iterator
from functools import cache, partial, singledispatch
from typing import Final, NamedTuple

from paylatch_schemas import events as e
from paylatch_schemas.entry import Entry
from paylatch_schemas.payments import Signature
from paylatch_schemas.times import format_time
from paylatch_streams.archive.changes import descriptions as describe
from paylatch_streams.archive.changes.descriptions import Fields
from paylatch_streams.core.account import Account

ACCOUNT: Final = "account"

# A test fails if an event is neither here nor registered below. A registered kind of one of these
# families is in a history all the same.
IN_NO_HISTORY: Final = (
    # Payments, and the work that leads to them. Each has a record of its own.
    e.PaymentFact,
    e.ReceiptIssued,
    e.ChargeRegistered,
    e.PayeeRequested,
    e.DelegationFact,
    e.RunFact,
    e.ConditionChanged,
    e.SignalReported,
    e.ContextReported,
    e.TaskFact,
    # What banks, chains and rails have shown.
    e.RailLimitsNoted,
    e.WalletWatched,
    e.WalletRead,
    e.DaysReconciled,
    e.PeriodImported,
    e.StatementCovered,
    e.StrayLineFound,
    e.StrayLineCleared,
    e.StrayCaseReopened,
    e.StrayCaseAssigned,
    # Uses of authority that change none.
    e.TokenFirstUsed,
    e.SignedIn,
    e.SignedOut,
)

_SETTING_OF: Final = {
    e.FundingSet: "funding",
    e.AccountPaused: "paused",
    e.AccountResumed: "paused",
    e.AccountSuspended: "state",
    e.AccountUnsuspended: "state",
    e.AccountReopened: "state",
    e.PeriodLocked: "locked_through",
    e.SharedRailsNoted: "shared_rails",
}


class Part(NamedTuple):
    about: str  # The subject, as the API names it.
    look: Callable[[Account], Fields | None]
    listed_in: str = ""  # If so, it is one member of that list, and has an `id`.
    news: Callable[[Account], Fields] | None = None  # What happened, where no state shows it.


def is_in_a_history(entry: Entry) -> bool:
    """Whether it may touch any part. Most entries are a payment's, and do not."""
    return any(map(_is_registered, map(type, entry.events)))


@cache
def _is_registered(kind: type) -> bool:
    return touched.dispatch(kind) is not touched.dispatch(object)


def parts_touched_by(account: Account, entry: Entry) -> list[Part]:
    """`account` is as it was before the entry."""
    return [part for event in entry.events for part in touched(event, account, entry)]


def signer_of(account: Account, signed: Signature) -> str:
    """The person whose key it is at this point of the journal."""
    approver = account.approvers.get(signed.approver)
    return approver.person if approver else signed.approver


def _payee(id: str) -> Part:
    return Part(f"payee:{id}", partial(describe.payee, id))


def _agent(id: str) -> Part:
    return Part(f"agent:{id}", partial(describe.agent, id))


def _mandate(id: str) -> Part:
    return Part(f"mandate:{id}", partial(describe.mandate, id))


def _setting(name: str) -> Part:
    return Part(ACCOUNT, partial(describe.setting, name))


def _credential(id: str) -> Part:
    agent, _, _ = id.rpartition("/")
    about, listed_in = (f"agent:{agent}", "keys") if agent else (ACCOUNT, "tokens")
    return Part(about, partial(describe.credential, id), listed_in)


def _owners_tokens(account: Account) -> Iterator[Part]:
    """One of them stops working when whoever issued it loses their own authority."""
    return (_credential(it.id) for it in account.credentials.values() if it.role == "owner")


def _person(id: str) -> Part:
    return Part(ACCOUNT, partial(describe.person, id), "people")


def _webhook(id: str) -> Part:
    return Part(ACCOUNT, partial(describe.webhook, id), "webhooks")


def _signature(account: Account, signed: Signature) -> Part:
    news = {"approver": signed.approver, "device": signed.device, "signed": signed.statement}
    return _with_news(Part(f"person:{signer_of(account, signed)}", describe.nothing), **news)


def _with_news(part: Part, **news: object) -> Part:
    return part._replace(news=lambda _: news)


@singledispatch
def touched(event: e.Fact, account: Account, entry: Entry) -> Iterator[Part]:
    return iter(())


@touched.register
def _(event: e.PayeeSaved | e.PayeeRetired, account: Account, entry: Entry) -> Iterator[Part]:
    yield _payee(event.payee)


@touched.register
def _(event: e.PayeeChangeSigned, account: Account, entry: Entry) -> Iterator[Part]:
    yield _with_news(_payee(event.payee), approved_by=[signer_of(account, event.signed)])
    yield _signature(account, event.signed)


@touched.register
def _(event: e.PayeeRequestGranted, account: Account, entry: Entry) -> Iterator[Part]:
    def news(after: Account) -> Fields:
        request = after.payee_requests[event.payee]
        return {"requested_by": request.agent, "approved_by": request.approved_by}

    yield _payee(event.payee)._replace(news=news)


@touched.register
def _(event: e.RiskLevelSet, account: Account, entry: Entry) -> Iterator[Part]:
    yield _agent(event.id) if event.subject == "agent" else _payee(event.id)


@touched.register
def _(
    event: e.AgentCreated | e.AgentPaused | e.AgentResumed, account: Account, entry: Entry
) -> Iterator[Part]:
    yield _agent(event.agent)


@touched.register
def _(event: e.AgentRetired, account: Account, entry: Entry) -> Iterator[Part]:
    yield _agent(event.agent)
    yield from (
        _credential(it.id) for it in account.credentials.values() if it.agent == event.agent
    )


@touched.register
def _(event: e.PolicyPayeeSet, account: Account, entry: Entry) -> Iterator[Part]:
    yield Part(f"agent:{event.agent}", partial(describe.allowed_payee, event.agent, event.payee))


@touched.register
def _(event: e.PolicySet, account: Account, entry: Entry) -> Iterator[Part]:
    yield Part(f"agent:{event.agent}", partial(describe.policy, event.agent))


@touched.register
def _(
    event: e.MandateSet
    | e.MandateSuspended
    | e.MandateResumed
    | e.MandateRevoked
    | e.MandateExpired,
    account: Account,
    entry: Entry,
) -> Iterator[Part]:
    yield _mandate(event.mandate)


@touched.register
def _(event: e.SkipPlanned | e.SkipUndone, account: Account, entry: Entry) -> Iterator[Part]:
    name = "skipped_run" if isinstance(event, e.SkipPlanned) else "unskipped_run"
    yield _with_news(_mandate(event.mandate), **{name: format_time(event.due_at_ms)})


@touched.register
def _(event: e.AccountOpened, account: Account, entry: Entry) -> Iterator[Part]:
    yield from map(_setting, ("timezone", "state", "paused"))


@touched.register
def _(event: e.AccountClosed, account: Account, entry: Entry) -> Iterator[Part]:
    yield _setting("state")
    yield from (_credential(each.id) for each in account.credentials.values())
    yield from (_person(each.id) for each in account.people.values())


def _one_setting(event: e.Fact, account: Account, entry: Entry) -> Iterator[Part]:
    yield _setting(_SETTING_OF[type(event)])


for _kind in _SETTING_OF:
    touched.register(_kind, _one_setting)


@touched.register
def _(event: e.AccountCapsSet, account: Account, entry: Entry) -> Iterator[Part]:
    yield Part(ACCOUNT, describe.caps)


@touched.register
def _(event: e.JournalRestored | e.SendsReleased, account: Account, entry: Entry) -> Iterator[Part]:
    yield Part(ACCOUNT, describe.restore)


@touched.register
def _(event: e.LayoutKept, account: Account, entry: Entry) -> Iterator[Part]:
    yield Part(ACCOUNT, partial(describe.layout, event.funding), "layouts")


@touched.register
def _(event: e.TextErased, account: Account, entry: Entry) -> Iterator[Part]:
    yield _with_news(Part(ACCOUNT, lambda _: {}), erased=len(event.attachments))


@touched.register
def _(event: e.CredentialIssued, account: Account, entry: Entry) -> Iterator[Part]:
    yield _credential(event.credential)


@touched.register
def _(event: e.TokenAdded, account: Account, entry: Entry) -> Iterator[Part]:
    if account.credentials.get(event.credential) is not None:  # A creation was repeated.
        yield _with_news(_credential(event.credential), reissued_at=entry.at)


@touched.register
def _(
    event: e.TokenRotated | e.CredentialRevoked, account: Account, entry: Entry
) -> Iterator[Part]:
    part = _credential(event.credential)
    yield _with_news(part, rotated_at=entry.at) if isinstance(event, e.TokenRotated) else part
    if (row := account.credentials.get(event.credential)) and row.role == "owner":
        yield from _owners_tokens(account)


@touched.register
def _(
    event: e.ApproverEnrolled | e.ApproverRevoked, account: Account, entry: Entry
) -> Iterator[Part]:
    yield Part(ACCOUNT, partial(describe.approver, event.approver), "approvers")
    if isinstance(event, e.ApproverEnrolled) and event.endorsement is not None:
        yield _signature(account, event.endorsement)


@touched.register
def _(event: e.PersonInvited | e.PersonRemoved, account: Account, entry: Entry) -> Iterator[Part]:
    yield _person(event.person)
    yield from _owners_tokens(account)


@touched.register
def _(event: e.PasskeyAdded | e.PasskeyRevoked, account: Account, entry: Entry) -> Iterator[Part]:
    yield Part(ACCOUNT, partial(describe.passkey, event.id), "passkeys")


@touched.register
def _(event: e.WebhookSet, account: Account, entry: Entry) -> Iterator[Part]:
    # Its URL is erasable text, so nothing here can tell whether it is another one.
    news = {"url_saved_at": entry.at}
    earlier = account.webhooks.get(event.webhook)
    if earlier is not None and earlier.terms.nonce != event.terms.nonce:
        news["rotated_at"] = entry.at
    yield _with_news(_webhook(event.webhook), **news)


@touched.register
def _(event: e.WebhookRemoved, account: Account, entry: Entry) -> Iterator[Part]:
    yield _webhook(event.webhook)


@touched.register
def _(
    event: e.ApprovalSigned | e.FindingSigned | e.StrayCaseClosed | e.PayeeRequestSigned,
    account: Account,
    entry: Entry,
) -> Iterator[Part]:
    yield _signature(account, event.signed)
