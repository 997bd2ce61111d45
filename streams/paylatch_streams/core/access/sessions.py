"""Signing in and out. A session is no token, and no token is a session."""

from typing import Final

from paylatch_schemas import commands, events
from paylatch_schemas.events import Event
from paylatch_schemas.signed_statements import SignInStatement
from paylatch_schemas.times import format_time
from paylatch_streams.core.access.approvers import STATEMENT_LIFE_MS, check_signature_of
from paylatch_streams.core.access.state import Person, Session
from paylatch_streams.core.account import Account
from paylatch_streams.core.declarations import APPLY, Command
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.refusals import Refusal, not_found

SESSION_LIFE_MS: Final = 12 * 3_600_000


def session_id(digest: str) -> str:
    return f"session-{digest[:16]}"


def _is_open(account: Account, session: Session, now_ms: int) -> bool:
    person = account.people[session.person]
    is_void = person.removed or session.seq < person.joined_seq
    is_revoked = any(account.devices[each].revoked for each in session.passkeys)
    return now_ms < session.expires_at_ms and not (session.ended or is_void or is_revoked)


def open_sessions(account: Account, person: Person, now_ms: int) -> dict[str, Session]:
    """By digest, oldest first."""
    sessions = {digest: account.sessions[digest] for digest in person.sessions}
    return {digest: each for digest, each in sessions.items() if _is_open(account, each, now_ms)}


def authenticate_session(account: Account, digest: str, now_ms: int) -> Person:
    session = account.sessions.get(digest)
    if session is None or not _is_open(account, session, now_ms):
        raise Refusal("unauthenticated", "signed_out", "The session has ended. Sign in again.")
    return account.people[session.person]


def invited_by(account: Account, digest: str, now_ms: int) -> Person:
    for person in account.people.values():
        if person.invitation_digest == digest and now_ms < person.invitation_expires_at_ms:
            return person
    detail = "This link has been used or has expired. Ask the account's owner for a new one."
    raise Refusal("unauthenticated", "invalid_invitation", detail)


def accept_invitation(
    account: Account, command: commands.AcceptInvitation, envelope: Envelope
) -> list[Event]:
    if account.sessions.get(command.session_digest) is not None:
        return []
    person = invited_by(account, command.invitation_digest, envelope.now_ms)
    return [events.SignedIn(person.id, command.session_digest, envelope.now_ms + SESSION_LIFE_MS)]


def sign_in_statement(ledger_id: str, session_digest: str, now_ms: int) -> SignInStatement:
    return SignInStatement(ledger_id, "", format_time(now_ms + STATEMENT_LIFE_MS), session_digest)


def sign_in(account: Account, command: commands.SignIn, envelope: Envelope) -> list[Event]:
    device, now_ms = account.devices.get(command.signed.approver), envelope.now_ms
    if device is None or device.revoked:
        detail = "This passkey is unknown or revoked. Ask the account's owner for an invitation."
        raise Refusal("unauthenticated", "unknown_passkey", detail)
    statement, signature = check_signature_of(
        device,
        command.signed,
        SignInStatement,
        lambda theirs: sign_in_statement(account.ledger_id, theirs.session_digest, now_ms),
        now_ms,
    )
    if account.sessions.get(statement.session_digest) is not None:
        return []  # An idempotent replay neither lengthens the session nor brings it back.
    expires_at_ms = now_ms + SESSION_LIFE_MS
    return [events.SignedIn(device.person, statement.session_digest, expires_at_ms, signature)]


def sign_out(account: Account, command: commands.SignOut, envelope: Envelope) -> list[Event]:
    session = account.sessions.get(command.session_digest)
    if session is None or session.ended or session.person != envelope.person:
        return []
    return [events.SignedOut(command.session_digest)]


def end_session(account: Account, command: commands.EndSession, envelope: Envelope) -> list[Event]:
    for person in account.people.values():
        if envelope.authority == "owner" or person.id == envelope.person:
            for digest in person.sessions:
                if session_id(digest) == command.id:
                    return [] if account.sessions[digest].ended else [events.SignedOut(digest)]
    raise not_found("session", command.id)


COMMANDS: Final = (
    Command(commands.AcceptInvitation, accept_invitation, roles={"visitor"},
            emits=(events.SignedIn,), when_late=APPLY, is_stop=False),
    Command(commands.SignIn, sign_in, roles={"visitor"},
            emits=(events.SignedIn,), when_late=APPLY, is_stop=False),
    Command(commands.SignOut, sign_out, roles={"owner", "approver", "auditor"},
            emits=(events.SignedOut,), when_late=APPLY, is_stop=True),
    Command(commands.EndSession, end_session, roles={"owner", "approver", "auditor"},
            emits=(events.SignedOut,), when_late=APPLY, is_stop=True),
)  # fmt: skip
