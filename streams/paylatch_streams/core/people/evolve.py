from typing import assert_never

from paylatch_schemas import events as e
from paylatch_streams.core.account import Account
from paylatch_streams.core.people.state import Device, Person, Session
from paylatch_streams.core.tables import Stamp


def evolve_people(account: Account, event: e.PeopleEvent, stamp: Stamp) -> None:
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
            )
            account.people.put(person.id, person)
        case e.PersonRemoved():
            person = account.people.edit(event.person)
            person.removed, person.invitation_digest, person.changed_seq = True, None, stamp.seq
        case e.PasskeyAdded():
            device = Device(
                event.id, event.person, event.device, event.public_key, event.passkey, stamp.at_ms
            )
            account.devices.put(device.id, device)
        case e.PasskeyRevoked():
            account.devices.edit(event.id).revoked = True
        case e.SignedIn():
            with_device = event.signed.approver if event.signed else None
            session = Session(event.person, with_device, stamp.seq, event.expires_at_ms)
            account.sessions.put(event.session_digest, session)
            if event.signed is None:
                account.people.edit(event.person).invitation_digest = None
        case e.SignedOut():
            account.sessions.edit(event.session_digest).ended = True
        case _:
            assert_never(event)
