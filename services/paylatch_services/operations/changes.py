"""Who changed one subject, when, and from what. For a person, what they signed."""

from typing import Any, Final

import msgspec
from pydantic import BaseModel, Field, field_validator

from paylatch_schemas.documents.mandate import MandateTermsDocument
from paylatch_schemas.documents.policy import PolicyDocument
from paylatch_schemas.mandates import MandateTerms
from paylatch_schemas.policy import Policy
from paylatch_schemas.record import ID_PATTERN
from paylatch_services.operations.backend import Backend, Principal
from paylatch_services.operations.paging import Page, Paging
from paylatch_streams.archive.changes.store import StoredChange
from paylatch_streams.core.account import Account
from paylatch_streams.core.refusals import Refusal, not_found

PAGE_BYTES: Final = 1 << 20  # A page ends early once it has this much.

_IN_EVERY_STATEMENT: Final = ("ledger_id", "account", "expires_at")


class HistoryQuery(Paging):
    about: str = Field(
        pattern=rf"^(account|(payee|agent|mandate|person):{ID_PATTERN})$",
        description="`payee:ID`, `agent:ID`, `mandate:ID`, `person:ID` or `account`.",
    )
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,16}$")

    @field_validator("about", mode="wrap")
    @classmethod
    def _says_the_forms(cls, given: object, validate: Any) -> Any:
        try:
            return validate(given)
        except ValueError:
            raise ValueError("write payee:ID, agent:ID, mandate:ID, person:ID or account") from None


class ChangeView(BaseModel):
    seq: int = Field(description="Of the journal's entry.")
    at: str
    actor: str
    before: dict[str, Any] | None = Field(description="Null at a creation, and for a signature.")
    after: dict[str, Any]

    @classmethod
    def of(cls, change: StoredChange) -> "ChangeView":
        before, after = (_spelled(msgspec.json.decode(it)) for it in (change.before, change.after))
        return cls(seq=change.seq, at=change.at, actor=change.actor, before=before, after=after)


def _spelled(fields: dict[str, Any] | None) -> dict[str, Any] | None:
    """Spells out the records that the archive keeps as the journal has them."""
    if fields is None:
        return None
    if "policy" in fields:
        policy = PolicyDocument.of(msgspec.convert(fields["policy"], Policy))
        fields["policy"] = policy.model_dump(mode="json", by_alias=True, exclude_none=True)
    if "terms" in fields:
        terms = MandateTermsDocument.fields_of(msgspec.convert(fields.pop("terms"), MandateTerms))
        fields |= MandateTermsDocument(**terms).model_dump(mode="json", by_alias=True)
    if "signed" in fields:
        signed = msgspec.json.decode(fields["signed"])
        fields["signed"] = {k: v for k, v in signed.items() if k not in _IN_EVERY_STATEMENT}
    return fields


async def find_changes(backend: Backend, who: Principal, query: HistoryQuery) -> Page[ChangeView]:
    def look(account: Account) -> tuple[list[StoredChange], str | None]:
        changes = backend.history.archive.changes
        page: list[StoredChange] = []
        size = 0
        before_seq = int(query.cursor) if query.cursor else None
        for change in changes.newest(account.id, query.about, before_seq):
            if len(page) == query.limit or size >= PAGE_BYTES:
                return page, str(page[-1].seq)
            page.append(change)
            size += len(change.before) + len(change.after)
        if not page and not any(changes.newest(account.id, query.about, None)):
            _check_exists(account, query.about)
        return page, None

    await backend.catch_up(who)  # The watch and the ledger's timers change things unasked.
    page, cursor = await backend.read(who, look)
    return Page(items=[ChangeView.of(change) for change in page], next=cursor)


def _check_exists(account: Account, about: str) -> None:
    """A mistyped ID must not read as a clean record. Only these can exist without a history."""
    kind, _, id = about.partition(":")
    if kind == "payee" and account.sellers.get(id):
        return
    if kind == "person":
        if account.people.get(id) or any(key.person == id for key in account.approvers.values()):
            return
        if key := account.approvers.get(id):
            detail = f"{id!r} is a key of {key.person!r}. Ask about person:{key.person}."
            raise Refusal("not_found", "not_found", detail)
    raise not_found(kind, id)
