"""What the operator does: it opens, funds, suspends and closes customers' accounts."""

from collections.abc import Mapping, Sequence
from typing import Literal

from paylatch._intent import document
from paylatch._managed import (
    AccountFunding,
    AccountState,
    Approver,
    Erased,
    FundingSource,
    HeldAccount,
    NewToken,
    Passkey,
    Revoked,
)
from paylatch._operations.methods import listing, operation
from paylatch._operations.requests import Pages, post, put, write
from paylatch_common.flow import Flow
from paylatch_common.http import Call, Json, route

# A source for each rail, under the rail's name as its ID; or sources with IDs of their own.
Funding = Mapping[str, str] | Sequence[FundingSource]


class OperatorOperations:
    @operation
    def create_account(
        self, account: str, *, funding: Funding, timezone: str = "UTC"
    ) -> Flow[NewToken]:
        """Gives the owner's token. Safe to call again until that token has been used.

        `funding` is in order of preference. The caps' days and months are those of `timezone`.
        """
        body = {"id": account, "timezone": timezone, "funding": _sources(funding)}
        return post(NewToken, route("accounts"), body)

    @listing
    def accounts(
        self, *, state: Literal["active", "suspended", "closed"] | None = None
    ) -> Pages[AccountState]:
        return Pages(AccountState, route("accounts"), {"state": state})

    @operation
    def set_funding(self, account: str, funding: Funding) -> Flow[AccountFunding]:
        """Replaces all the account's funding sources."""
        path = route("accounts", account, "funding")
        return put(AccountFunding, path, {"funding": _sources(funding)})

    @operation
    def suspend_account(self, account: str) -> Flow[AccountState]:
        """Freezes it as a pause does, and its owner cannot lift that."""
        return post(AccountState, route("accounts", account, "suspend"))

    @operation
    def unsuspend_account(self, account: str) -> Flow[AccountState]:
        return post(AccountState, route("accounts", account, "unsuspend"))

    @operation
    def close_account(self, account: str) -> Flow[AccountState]:
        """Cancels what is unsent, and ends its sessions, webhooks, mandates and tokens for good.

        Auditors' tokens go on working. While a payment is at a rail or a case is open, the
        problem is `money_in_doubt`.
        """
        return post(AccountState, route("accounts", account, "close"))

    @operation
    def reopen_account(self, account: str) -> Flow[AccountState]:
        """Makes a closed account suspended, to settle a late case. It revives nothing."""
        return post(AccountState, route("accounts", account, "reopen"))

    @operation
    def erase_account(self, account: str) -> Flow[Erased]:
        """Erases all free text of a closed account, for good. Its journal stays."""
        erased, more = 0, True
        while more:
            answer = yield from write(Call("POST", route("accounts", account, "erase")))
            erased, more = erased + answer["erased"], answer["more"]
        return Erased(erased=erased)

    @operation
    def reissue_owner_token(self, account: str) -> Flow[NewToken]:
        """The owner's earlier token stops working."""
        return post(NewToken, route("accounts", account, "token"))

    @operation
    def issue_auditor_token(self, account: str, token_id: str) -> Flow[NewToken]:
        """A token that only reads. The account may be closed."""
        body = {"id": token_id, "role": "auditor"}
        return post(NewToken, route("accounts", account, "tokens"), body)

    @operation
    def revoke_auditor_token(self, account: str, token_id: str) -> Flow[Revoked]:
        return post(Revoked, route("accounts", account, "tokens", token_id, "revoke"))

    @listing
    def held_accounts(self) -> Pages[HeldAccount]:
        """Those that send nothing since a restore."""
        return Pages(HeldAccount, route("accounts", "held"))

    @operation
    def release_account(self, account: str) -> Flow[HeldAccount]:
        """Permits sends again after a restore. Reconcile first."""
        return post(HeldAccount, route("accounts", account, "release"))

    @operation
    def recover_approver(
        self,
        account: str,
        approver: str,
        *,
        name: str,
        device: str,
        public_key: str,
        person: str | None = None,
    ) -> Flow[Approver]:
        """Enrols a key that nobody can endorse. The journal shows that the operator did."""
        body = document(name=name, device=device, public_key=public_key, person=person)
        return put(Approver, route("accounts", account, "approvers", approver), body)

    @operation
    def recover_passkey(self, account: str, passkey: str) -> Flow[Passkey]:
        """Lets a passkey approve that nobody can endorse. The journal shows it likewise."""
        return post(Passkey, route("accounts", account, "passkeys", passkey, "enrol"))


def _sources(funding: Funding) -> list[Json]:
    if isinstance(funding, str):
        raise TypeError('funding names a source for each rail, as in {"sandbox": "main"}.')
    if isinstance(funding, Mapping):
        return [{"id": rail, "rail": rail, "source": source} for rail, source in funding.items()]
    return [{"id": each.id, "rail": each.rail, "source": each.source} for each in funding]
