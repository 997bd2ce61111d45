"""Who may use the console, and with which passkeys."""

from typing import Final

from paylatch_schemas import commands, events
from paylatch_schemas.events import Event
from paylatch_schemas.record import sha256_hex
from paylatch_streams.core.access.approvers import enrol, revocation
from paylatch_streams.core.access.credentials import owner_tokens_from
from paylatch_streams.core.access.public_keys import check_passkey
from paylatch_streams.core.access.sessions import open_sessions
from paylatch_streams.core.access.state import Device, Person
from paylatch_streams.core.account import Account
from paylatch_streams.core.declarations import APPLY, REFUSE, Command
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.refusals import Refusal, not_found

INVITATION_LIFE_MS: Final = 3 * 86_400_000
MOST_PASSKEYS: Final = 20


def device_id(credential_id: str) -> str:
    return f"passkey-{sha256_hex(credential_id.encode())[:16]}"


def devices_of(account: Account, person: str) -> list[Device]:
    return [each for each in account.devices.values() if each.person == person and not each.revoked]


def may_approve(account: Account, device: Device) -> bool:
    approver = account.approvers.get(device.id)
    return approver is not None and not approver.revoked


def find_device(account: Account, id: str) -> Device:
    device = account.devices.get(id)
    if device is None or device.revoked:
        raise not_found("passkey", id)
    return device


def _refuse_to_leave_no_owner(account: Account, leaving: Person, envelope: Envelope) -> None:
    """Whoever asks and keeps their own authority still manages the account, so they may go on."""
    actor = f"owner:@{leaving.id}"
    if envelope.actor not in (actor, *(each.actor for each in owner_tokens_from(account, actor))):
        return
    # An invitation does not count, since it may never be used.
    others = (it for it in account.people.values() if it.role == "owner" and it.id != leaving.id)
    if not any(devices_of(account, each.id) for each in others):
        detail = "The account would have no owner. First another owner must make a passkey."
        raise Refusal("conflict", "last_owner", detail)


def _sign_outs_for_new_link(account: Account, person: Person, envelope: Envelope) -> list[Event]:
    """The old link may be in the wrong hands. Whoever asks for the new one stays, to see it."""
    return [
        events.SignedOut(digest)
        for digest, session in open_sessions(account, person, envelope.now_ms).items()
        if session.device is None and digest != envelope.session
    ]


def invite_person(
    account: Account, command: commands.InvitePerson, envelope: Envelope
) -> list[Event]:
    if (earlier := account.people.get(command.person)) is not None:
        same = earlier.invitation_digest == command.invitation_digest
        if not envelope.should_write(
            f"Person {earlier.id!r}", earlier.changed_seq, already_so=same
        ):
            return []
        if command.role != "owner":
            _refuse_to_leave_no_owner(account, earlier, envelope)
    demoted = devices_of(account, command.person) if command.role == "auditor" else []
    return [
        events.PersonInvited(
            command.person,
            command.name,
            command.role,
            command.language,
            command.invitation_digest,
            envelope.now_ms + INVITATION_LIFE_MS,
        ),
        *(events.ApproverRevoked(each.id) for each in demoted if may_approve(account, each)),
        *(_sign_outs_for_new_link(account, earlier, envelope) if earlier else ()),
    ]


def remove_person(
    account: Account, command: commands.RemovePerson, envelope: Envelope
) -> list[Event]:
    if (leaving := account.people.get(command.person)) is None:
        raise not_found("person", command.person)
    _refuse_to_leave_no_owner(account, leaving, envelope)
    keys = {each.id for each in devices_of(account, command.person)}
    keys |= {
        a.id for a in account.approvers.values() if a.person == command.person and not a.revoked
    }
    revoked = [event for key in sorted(keys) for event in revocation(account, key)]
    return [events.PersonRemoved(command.person), *revoked]


def add_passkey(account: Account, command: commands.AddPasskey, envelope: Envelope) -> list[Event]:
    if envelope.person is None:
        raise Refusal("conflict", "not_signed_in", "A passkey is added in the console.")
    check_passkey(command.public_key)
    id = device_id(command.passkey.credential_id)
    if (earlier := account.devices.get(id)) is not None:
        held = (earlier.person, earlier.public_key, earlier.revoked)
        if held == (envelope.person, command.public_key, False):
            return []
    if earlier is not None or account.approvers.get(id) is not None:
        raise Refusal("conflict", "key_in_use", "This passkey is taken or revoked. Make a new one.")
    if len(devices_of(account, envelope.person)) >= MOST_PASSKEYS:
        detail = f"A person has at most {MOST_PASSKEYS} passkeys. Revoke one first."
        raise Refusal("conflict", "too_many_passkeys", detail)
    return [
        events.PasskeyAdded(
            id,
            envelope.person,
            command.device,
            command.public_key,
            command.passkey,
            envelope.session,
        )
    ]


def enrol_passkey(
    account: Account, command: commands.EnrolPasskey, envelope: Envelope
) -> list[Event]:
    """Lets it approve, on the same terms as any other key."""
    device = find_device(account, command.id)
    person = account.people[device.person]
    if person.role == "auditor":
        raise Refusal("conflict", "auditor", "An auditor only reads. Invite them in another role.")
    enrolment = commands.EnrolApprover(
        device.id, person.id, person.name, device.device, device.public_key, command.endorsement
    )
    return enrol(account, enrolment, envelope, device.passkey)


COMMANDS: Final = (
    Command(commands.InvitePerson, invite_person, roles={"owner", "operator"},
            emits=(events.PersonInvited, events.ApproverRevoked, events.SignedOut),
            when_late=REFUSE, is_stop=False),
    Command(commands.RemovePerson, remove_person, roles={"owner"},
            emits=(events.PersonRemoved, events.PasskeyRevoked, events.ApproverRevoked),
            when_late=APPLY, is_stop=True),
    Command(commands.AddPasskey, add_passkey, roles={"owner", "approver", "auditor"},
            emits=(events.PasskeyAdded,), when_late=APPLY, is_stop=False),
    Command(commands.EnrolPasskey, enrol_passkey, roles={"owner", "operator"},
            emits=(events.ApproverEnrolled,), when_late=REFUSE, is_stop=False),
)  # fmt: skip
