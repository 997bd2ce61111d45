"""What a browser needs to make a passkey or to sign with one, and what it sends back."""

import base64
import hashlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Final

from webauthn import (
    generate_authentication_options,
    generate_registration_options,
    options_to_json,
    verify_registration_response,
)
from webauthn.helpers import parse_authentication_credential_json
from webauthn.helpers.structs import (
    AuthenticatorSelectionCriteria,
    CredentialDeviceType,
    PublicKeyCredentialDescriptor,
    ResidentKeyRequirement,
    UserVerificationRequirement,
)
from yarl import URL

from paylatch_schemas import commands
from paylatch_schemas.identifiers import account_tag
from paylatch_schemas.passkeys import Assertion, Passkey, challenge_for
from paylatch_services.console.language import N_
from paylatch_services.console.visit import Visit
from paylatch_streams.core.access.people import device_id
from paylatch_streams.core.access.state import Person
from paylatch_streams.core.refusals import Refusal

_VERIFIED: Final = UserVerificationRequirement.REQUIRED
_UNREADABLE: Final = N_("The passkey's answer was not accepted. Reload the page and try again.")
_OUT_OF_DATE: Final = N_("What you signed is not what waits for approval now. Read it again.")
_REFUSALS: Final = {
    "wrong_statement": _OUT_OF_DATE,
    "statement_expired": _OUT_OF_DATE,
    "unknown_approver": N_("This passkey may not approve. See My devices."),
    "bad_signature": _UNREADABLE,
}
_LONGEST_PART: Final = 3072
_LONGEST_STATEMENT: Final = 8192  # As in `Signed`.


def _encode(raw: bytes) -> str:
    if len(raw) > _LONGEST_PART:
        raise ValueError("too long")
    return base64.b64encode(raw).decode()


def _rp_id(visit: Visit) -> str:
    return URL(visit.origin).raw_host or ""


def _named(passkeys: Iterable[Passkey]) -> list[PublicKeyCredentialDescriptor]:
    return [PublicKeyCredentialDescriptor(base64.b64decode(p.credential_id)) for p in passkeys]


def _creation_challenge(visit: Visit) -> bytes:
    return challenge_for(f"paylatch.passkey.v1/{visit.csrf_token}")


def creation_options(visit: Visit, person: Person, owned: Iterable[Passkey]) -> str:
    # The user handle comes back at sign-in, and its tag finds the account.
    account = visit.who.account
    handle = account_tag(account).encode() + hashlib.sha256(person.id.encode()).digest()
    options = generate_registration_options(
        rp_id=_rp_id(visit),
        rp_name="Paylatch",
        user_id=handle,
        user_name=f"{person.id} ({account})",
        user_display_name=person.name,
        challenge=_creation_challenge(visit),
        exclude_credentials=_named(owned),
        authenticator_selection=AuthenticatorSelectionCriteria(
            resident_key=ResidentKeyRequirement.REQUIRED, user_verification=_VERIFIED
        ),
    )
    return options_to_json(options)


def new_passkey(visit: Visit, device: str) -> commands.AddPasskey:
    try:
        made = verify_registration_response(
            credential=visit.field("credential"),
            expected_challenge=_creation_challenge(visit),
            expected_rp_id=_rp_id(visit),
            expected_origin=visit.origin,
            require_user_verification=True,
        )
        synced = made.credential_device_type is CredentialDeviceType.MULTI_DEVICE
        passkey = Passkey(_encode(made.credential_id), _rp_id(visit), visit.origin, synced)
        return commands.AddPasskey(device, _encode(made.credential_public_key), passkey)
    except Exception:  # On malformed input the library raises whatever its parsers do.
        raise Refusal("invalid", "bad_passkey", _UNREADABLE) from None


def signing_options(visit: Visit, statement: str, allowed: Iterable[Passkey] = ()) -> str:
    options = generate_authentication_options(
        rp_id=_rp_id(visit),
        challenge=challenge_for(statement),
        allow_credentials=_named(allowed),
        user_verification=_VERIFIED,
    )
    return options_to_json(options)


def signed_in_form(visit: Visit) -> tuple[commands.Signed, str]:
    """The form's `statement` with its assertion, for the ledger to check, and the account's tag."""
    try:
        credential = parse_authentication_credential_json(visit.field("credential"))
        answer, statement = credential.response, visit.field("statement")
        if len(statement) > _LONGEST_STATEMENT:
            raise ValueError("too long")
        signed = commands.Signed(
            device_id(_encode(credential.raw_id)),
            statement,
            _encode(answer.signature),
            Assertion(_encode(answer.authenticator_data), _encode(answer.client_data_json)),
        )
        return signed, (answer.user_handle or b"")[:-32].decode()
    except Exception:
        raise Refusal("invalid", "bad_passkey", _UNREADABLE) from None


@contextmanager
def in_plain_words(more: Mapping[str, str]) -> Iterator[None]:
    """Rewords the ledger's refusal of an approver's signature, by its code."""
    try:
        yield
    except Refusal as refusal:
        detail = {**_REFUSALS, **more}.get(refusal.code, refusal.detail)
        raise Refusal(refusal.kind, refusal.code, detail, refusal.field) from None
