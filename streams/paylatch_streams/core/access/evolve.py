"""Applies the events of tokens, keys, approvers, people and sessions."""

from typing import Final, assert_never

from paylatch_schemas import events as e
from paylatch_streams.core.access.credentials import OWNER, owner_tokens_from
from paylatch_streams.core.access.sessions import open_sessions
from paylatch_streams.core.access.state import Approver, Credential, Device, Person, Session
from paylatch_streams.core.account import Account
from paylatch_streams.core.declarations import OnEvent, Rechecks
from paylatch_streams.core.tables import Stamp

_TokenEvent = e.TokenAdded | e.TokenFirstUsed
_KeyEnding = e.TokenRotated | e.CredentialRevoked  # Either ends what was handed down from the key.
_PeopleEvent = (
    e.PersonInvited | e.PersonRemoved | e.PasskeyAdded | e.PasskeyRevoked | e.SignedIn | e.SignedOut
)


def _credential_issued(account: Account, event: e.CredentialIssued, stamp: Stamp) -> None:
    credential = Credential(
        event.credential, event.role, event.agent, event.public_key, stamp.at_ms, stamp.seq
    )
    credential.issued_by = stamp.actor
    account.credentials.put(event.credential, credential)


def _tokens_changed(account: Account, event: _TokenEvent | _KeyEnding, stamp: Stamp) -> None:
    credential = account.credentials.edit(event.credential)
    match event:
        case e.TokenAdded():
            _set_tokens(account, credential, *credential.token_digests, event.token_digest)
        case e.TokenFirstUsed():
            credential.used = True
            _set_tokens(account, credential, event.token_digest)
        case e.TokenRotated():
            credential.rotated, credential.changed_seq = True, stamp.seq
            # A token that this rotation ends cannot answer for the new one: nothing would end it.
            if stamp.actor not in _void_owner_tokens_from(account, credential.actor, stamp):
                credential.issued_by = stamp.actor
            _set_tokens(account, credential, event.token_digest)
        case e.CredentialRevoked():
            revoke(account, credential.id, stamp)
            _void_owner_tokens_from(account, credential.actor, stamp)
        case _:
            assert_never(event)


def revoke(account: Account, credential_id: str, stamp: Stamp) -> None:
    _void(account, credential_id, stamp).revoked = True


def _void(account: Account, credential_id: str, stamp: Stamp) -> Credential:
    """It keeps its name, and works again once it is rotated."""
    credential = account.credentials.edit(credential_id)
    credential.rotated, credential.changed_seq = True, stamp.seq
    _set_tokens(account, credential)
    return credential


def _void_owner_tokens_from(account: Account, actor: str, stamp: Stamp) -> list[str]:
    """Or a thief could outlast a rotation, under a name of their own. Gives all who are ended."""
    if not actor.startswith("owner:"):
        return [actor]
    voided = [_void(account, each.id, stamp) for each in owner_tokens_from(account, actor)]
    return [actor, *(each.actor for each in voided)]


def end_access(account: Account, stamp: Stamp) -> None:
    """For everybody but the holders of auditors' tokens."""
    for credential in list(account.credentials.values()):
        if credential.id == OWNER:
            _void(account, OWNER, stamp)
        elif credential.role != "auditor" and not credential.revoked:
            revoke(account, credential.id, stamp)
    for person_id, _ in list(account.people.items()):
        person = account.people.edit(person_id)
        person.invitation_digest, person.joined_seq = None, stamp.seq


def _set_tokens(account: Account, credential: Credential, *digests: str) -> None:
    for digest in credential.token_digests:
        account.credential_of_token.delete(digest)
    for digest in digests:
        account.credential_of_token.put(digest, credential.id)
    credential.token_digests = digests


def _approver_enrolled(account: Account, event: e.ApproverEnrolled, stamp: Stamp) -> None:
    approver = Approver(
        event.approver, event.person, event.name, event.device, event.public_key, stamp.seq
    )
    approver.passkey = event.passkey
    account.approvers.put(event.approver, approver)


def _approver_revoked(account: Account, event: e.ApproverRevoked, stamp: Stamp) -> None:
    approver = account.approvers.edit(event.approver)
    approver.revoked, approver.changed_seq = True, stamp.seq


def _passkey_added(account: Account, event: e.PasskeyAdded, stamp: Stamp) -> None:
    device = Device(
        event.id, event.person, event.device, event.public_key, event.passkey, stamp.at_ms
    )
    account.devices.put(device.id, device)
    for digest in open_sessions(account, account.people[event.person], stamp.at_ms):
        if event.session_digest in (digest, None):
            account.sessions.edit(digest).made += (device.id,)


def _signed_in(account: Account, event: e.SignedIn, stamp: Stamp) -> None:
    with_device = event.signed.approver if event.signed else None
    session = Session(event.person, with_device, stamp.seq, stamp.at_ms, event.expires_at_ms)
    account.sessions.put(event.session_digest, session)
    person = account.people.edit(event.person)
    unexpired = (it for it in person.sessions if stamp.at_ms < account.sessions[it].expires_at_ms)
    person.sessions = (*unexpired, event.session_digest)
    if event.signed is None:
        person.invitation_digest = None


def _people_changed(account: Account, event: _PeopleEvent, stamp: Stamp) -> None:
    match event:
        case e.PersonInvited():
            earlier = account.people.get(event.person)
            person = Person(
                event.person,
                event.name,
                event.role,
                event.language,
                stamp.attachment,
                stamp.seq,
                event.invitation_digest,
                event.expires_at_ms,
                joined_seq=earlier.joined_seq if earlier and not earlier.removed else stamp.seq,
                sessions=earlier.sessions if earlier else (),
            )
            account.people.put(person.id, person)
        case e.PersonRemoved():
            person = account.people.edit(event.person)
            person.removed, person.invitation_digest, person.changed_seq = True, None, stamp.seq
        case e.PasskeyAdded():
            _passkey_added(account, event, stamp)
        case e.PasskeyRevoked():
            account.devices.edit(event.id).revoked = True
        case e.SignedIn():
            _signed_in(account, event, stamp)
        case e.SignedOut():
            account.sessions.edit(event.session_digest).ended = True
        case _:
            assert_never(event)
    if isinstance(event, e.PersonInvited | e.PersonRemoved):
        person = account.people[event.person]
        if person.removed or person.role != "owner":
            _void_owner_tokens_from(account, f"owner:@{person.id}", stamp)


EVENTS: Final = (
    OnEvent(e.CredentialIssued, _credential_issued, rechecks=Rechecks.NOTHING),
    OnEvent(_TokenEvent, _tokens_changed, rechecks=Rechecks.NOTHING),
    OnEvent(_KeyEnding, _tokens_changed, rechecks=Rechecks.EVERY_PAYMENT),
    OnEvent(e.ApproverEnrolled, _approver_enrolled, rechecks=Rechecks.EVERY_PAYMENT),
    OnEvent(e.ApproverRevoked, _approver_revoked, rechecks=Rechecks.EVERY_PAYMENT),
    OnEvent(_PeopleEvent, _people_changed, rechecks=Rechecks.NOTHING),
)
