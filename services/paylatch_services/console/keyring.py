"""The keys that people sign with: the account's, and those of whoever is signed in."""

from dataclasses import dataclass

from fastapi import Response

from paylatch_schemas.passkeys import Passkey, fingerprint
from paylatch_services.console.visit import Visit
from paylatch_streams.core.access.people import devices_of, may_approve
from paylatch_streams.core.access.sessions import session_id
from paylatch_streams.core.access.state import Device
from paylatch_streams.core.account import Account


@dataclass(frozen=True)
class Key:
    id: str
    person: str
    name: str
    device: str
    fingerprint: str
    passkey: Passkey | None  # None for a device key of the command line.
    may_approve: bool
    waits: bool = False


def keys_in_force(account: Account) -> dict[str, Key]:
    keys = [
        Key(a.id, a.person, a.name, a.device, fingerprint(a.public_key), None, may_approve=True)
        for a in account.approvers.values()
        if not a.revoked and a.passkey is None
    ]
    keys += [_key_of(account, each) for each in account.devices.values() if not each.revoked]
    return {key.id: key for key in sorted(keys, key=lambda key: (key.person, key.device))}


def _key_of(account: Account, device: Device) -> Key:
    person, approves = account.people[device.person], may_approve(account, device)
    return Key(
        device.id,
        person.id,
        person.name,
        device.device,
        fingerprint(device.public_key),
        device.passkey,
        approves,
        waits=not approves and person.role != "auditor",
    )


def own_session(visit: Visit) -> str:
    return session_id(visit.who.caller.token_digest or "")


async def revoking_page(visit: Visit, keys: dict[str, Key], id: str, back: str) -> Response:
    session = await visit.read(lambda a: a.sessions[visit.who.caller.token_digest or ""])
    ends_own = id in session.passkeys
    return visit.page("people/revoke.html", key=keys[id], keys=keys, ends_own=ends_own, back=back)


@dataclass(frozen=True)
class Keyring:
    listed: list[Key]
    owned: list[Passkey]
    approving: list[Passkey]
    account_has_keys: bool  # If not, the next one needs no endorsement.

    @classmethod
    async def of(cls, visit: Visit) -> "Keyring":
        def look(account: Account) -> "Keyring":
            devices = sorted(devices_of(account, visit.me.id), key=lambda each: each.added_at_ms)
            return cls(
                [_key_of(account, each) for each in devices],
                [each.passkey for each in devices],
                [each.passkey for each in devices if may_approve(account, each)],
                any(True for _ in account.approvers.values()),
            )

        return await visit.read(look)
