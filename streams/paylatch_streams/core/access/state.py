from paylatch_schemas.events import PersonRole, Role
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
    sessions: tuple[str, ...] = ()  # Digests, oldest first. Each sign-in drops the expired.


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
    began_at_ms: int
    expires_at_ms: int
    ended: bool = False
    made: tuple[str, ...] = ()

    @property
    def passkeys(self) -> tuple[str, ...]:
        """The one that opened it, and those that it made. It ends with any of them."""
        return self.made if self.device is None else (self.device, *self.made)


class Credential(Row):
    id: str
    role: Role
    agent: str | None
    public_key: str | None
    issued_at_ms: int
    changed_seq: int
    issued_by: str = ""  # The actor who was handed its present token.
    token_digests: tuple[str, ...] = ()
    used: bool = False
    rotated: bool = False
    revoked: bool = False
    delegation: str | None = None  # A delegate's. It has no row, and `id` is its agent's key.

    @property
    def actor(self) -> str:
        """What the journal calls its holder."""
        return f"{self.role}:{self.delegation or self.id}"


class Approver(Row):
    id: str
    person: str
    name: str
    device: str
    public_key: str
    changed_seq: int
    revoked: bool = False
    passkey: Passkey | None = None
