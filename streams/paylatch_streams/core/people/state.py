from paylatch_schemas.events import PersonRole
from paylatch_schemas.passkeys import Passkey
from paylatch_streams.core.tables import Row


class Person(Row):
    id: str
    name: str
    role: PersonRole
    language: str
    attachment: str | None
    changed_seq: int
    invitation_digest: str | None  # Until it is used.
    invitation_expires_at_ms: int
    joined_seq: int  # Sessions from before this are void.
    removed: bool = False


class Device(Row):
    id: str
    person: str
    device: str
    public_key: str
    passkey: Passkey
    added_at_ms: int
    revoked: bool = False


class Session(Row):
    person: str
    device: str | None  # None if it began with an invitation.
    seq: int
    expires_at_ms: int
    ended: bool = False
