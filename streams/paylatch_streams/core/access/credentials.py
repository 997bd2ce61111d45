"""Tokens and keys: recognising, issuing, rotating and revoking them."""

from collections.abc import Iterable
from typing import Final

from paylatch_schemas import commands, events
from paylatch_schemas.events import Event, Role
from paylatch_schemas.identifiers import agent_credential
from paylatch_streams.core.access.public_keys import check_public_key
from paylatch_streams.core.access.state import Credential
from paylatch_streams.core.account import Account, find_working_agent
from paylatch_streams.core.declarations import APPLY, REFUSE, Command
from paylatch_streams.core.delegations.standing import ending_of
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.refusals import Refusal, invalid, not_found

OWNER: Final = "owner"
FIRST_KEY: Final = "first"
# So that a delegate can still learn how its last payments ended.
READS_AFTER_EXPIRY_MS: Final = 86_400_000


def unknown_token() -> Refusal:
    return Refusal(
        "unauthenticated",
        "invalid_token",
        "The token is unknown, rotated or revoked. Ask the account's owner for a current one.",
    )


def authenticate(account: Account, token_digest: str, now_ms: int) -> Credential:
    if (credential_id := account.credential_of_token.get(token_digest)) is not None:
        return account.credentials[credential_id]
    if (delegation_id := account.delegation_of_token.get(token_digest)) is None:
        raise unknown_token()
    found = account.delegations[delegation_id]
    if ending_of(account, found, now_ms - READS_AFTER_EXPIRY_MS):
        raise Refusal(
            "unauthenticated",
            "invalid_token",
            f"Delegation {found.id!r} has ended. Whoever handed it down can tell how its payments "
            "ended, so ask them before any is proposed again.",
        )
    return Credential(
        found.credential,
        "delegate",
        found.agent,
        None,
        found.created_at_ms,
        found.seq,
        used=True,
        delegation=found.id,
    )


def authenticate_key(account: Account, caller: commands.Caller) -> Credential:
    held = account.credentials.get(caller.credential or "")
    if held is None or held.revoked or not held.public_key or held.public_key != caller.public_key:
        raise Refusal("unauthenticated", "invalid_key", "The signing key is unknown or revoked.")
    return held


def owner_tokens_from(account: Account, actor: str) -> list[Credential]:
    """The named owners' tokens that it issued, those that they issued, and so on."""
    named = [it for it in account.credentials.values() if it.role == "owner" and it.id != OWNER]
    issuers, issued = [actor], []
    for issuer in issuers:
        for each in named:
            if each.issued_by == issuer and each.token_digests and each.actor not in issuers:
                issuers.append(each.actor)
                issued.append(each)
    return issued


def check_tokens_are_free(account: Account, decided: Iterable[Event]) -> None:
    """A token that two credentials shared would take the role of whichever came last."""
    for event in decided:
        if isinstance(event, (events.TokenAdded, events.TokenRotated, events.DelegateTokenAdded)):
            holder = account.credential_of_token.get(event.token_digest)
            is_own = holder in (None, getattr(event, "credential", None))
            if not is_own or account.delegation_of_token.get(event.token_digest):
                raise Refusal("conflict", "token_in_use", "This token is taken. Make a new one.")


def issue(credential: str, role: Role, token_digest: str, agent: str | None = None) -> list[Event]:
    return [
        events.CredentialIssued(credential, role, agent),
        events.TokenAdded(credential, token_digest),
    ]


def issue_again(credential: Credential, token_digest: str, what: str, *, same: bool) -> list[Event]:
    """A creation whose answer was lost may be retried, until its token is used or replaced."""
    if token_digest in credential.token_digests:
        return []
    if credential.used or credential.rotated or credential.revoked or not same:
        raise _exists(what)
    return [events.TokenAdded(credential.id, token_digest)]


def issue_token(account: Account, command: commands.IssueToken, envelope: Envelope) -> list[Event]:
    if envelope.authority == "operator" and command.role != "auditor":
        raise Refusal("forbidden", "forbidden", "The operator issues only auditors' tokens.")
    existing = account.credentials.get(command.credential)
    if existing is None:
        return issue(command.credential, command.role, command.token_digest)
    same = (existing.role, existing.issued_by) == (command.role, envelope.actor)
    return issue_again(existing, command.token_digest, f"Token {existing.id!r}", same=same)


def issue_agent_key(account: Account, command: commands.IssueAgentKey, _: Envelope) -> list[Event]:
    agent = find_working_agent(account, command.agent)
    if (command.token_digest is None) == (command.public_key is None):
        raise invalid("public_key", "a key is either a token or a public key; give one of them")
    if command.public_key is not None:
        check_public_key(command.public_key)
    credential = agent_credential(agent.id, command.key_id)
    existing = account.credentials.get(credential)
    if existing is not None:
        what = f"Key {credential!r}"
        if existing.revoked:
            raise _revoked(existing)
        if existing.public_key != command.public_key:
            raise _exists(what)
        if command.token_digest is None:
            return []
        return issue_again(existing, command.token_digest, what, same=True)
    if command.token_digest is not None:
        return issue(credential, "agent", command.token_digest, agent.id)
    return [events.CredentialIssued(credential, "agent", agent.id, command.public_key)]


def rotate_token(
    account: Account, command: commands.RotateToken, envelope: Envelope
) -> list[Event]:
    credential = _find(account, command.credential)
    if credential.revoked:
        raise _revoked(credential)
    if credential.public_key is not None:
        raise Refusal(
            "conflict", "not_a_token", "A signing key has no token. Add a new key, then revoke it."
        )
    rotated = command.token_digest in credential.token_digests
    if not envelope.should_write("The token", credential.changed_seq, already_so=rotated):
        return []
    return [events.TokenRotated(credential.id, command.token_digest)]


def revoke_credential(
    account: Account, command: commands.RevokeCredential, _: Envelope
) -> list[Event]:
    credential = _find(account, command.credential)
    if credential.id == OWNER:
        raise Refusal(
            "conflict", "owner_token", "An account needs its owner. Rotate this token instead."
        )
    return [] if credential.revoked else [events.CredentialRevoked(credential.id)]


def _find(account: Account, credential_id: str) -> Credential:
    credential = account.credentials.get(credential_id)
    if credential is None:
        raise not_found("token or key", credential_id)
    return credential


def _exists(what: str) -> Refusal:
    detail = f"{what} already exists. Choose another ID, or rotate its token if that was lost."
    return Refusal("conflict", "already_exists", detail, "id")


def _revoked(credential: Credential) -> Refusal:
    return Refusal(
        "conflict", "revoked", f"{credential.id!r} is revoked for good. Issue a new one."
    )


def note_token_use(_account: Account, _command: commands.NoteTokenUse, _: Envelope) -> list[Event]:
    """The shard adds `TokenFirstUsed` to whichever command a token gives first."""
    return []


COMMANDS: Final = (
    Command(commands.IssueToken, issue_token, roles={"owner", "operator"},
            emits=(events.CredentialIssued, events.TokenAdded), when_late=APPLY, is_stop=False),
    Command(commands.IssueAgentKey, issue_agent_key, roles={"owner"},
            emits=(events.CredentialIssued, events.TokenAdded), when_late=APPLY, is_stop=False),
    Command(commands.RotateToken, rotate_token, roles={"owner", "operator"},
            emits=(events.TokenRotated,), when_late=REFUSE, is_stop=True),
    Command(commands.RevokeCredential, revoke_credential, roles={"owner", "operator"},
            emits=(events.CredentialRevoked,), when_late=APPLY, is_stop=True),
    Command(commands.NoteTokenUse, note_token_use,
            roles={"owner", "agent", "reporter", "approver", "auditor", "monitor"},
            emits=(events.TokenFirstUsed,), when_late=APPLY, is_stop=False),
)  # fmt: skip
