"""Passkeys (WebAuthn). One signs a statement by taking the statement's SHA-256 as its challenge."""

import base64
import hashlib
import json
from typing import Annotated

from msgspec import Meta

from paylatch_schemas.record import Label, Record

Base64 = Annotated[str, Meta(max_length=4096)]  # Standard and padded, like all in the journal.


class Passkey(Record, frozen=True):
    """What goes with a COSE public key. A `synced` one is not tied to one device."""

    credential_id: Base64
    rp_id: Label
    origin: Label
    synced: bool = False


class Assertion(Record, frozen=True):
    """What a passkey signs in place of the statement itself."""

    authenticator_data: Base64
    client_data_json: Base64


def challenge_for(statement: str) -> bytes:
    return hashlib.sha256(statement.encode()).digest()


def fingerprint(public_key: str) -> str:
    """Short enough for two people to read to each other before one endorses the other's key."""
    return hashlib.sha256(public_key.encode()).digest()[:10].hex(" ", 2).upper()


def is_asserted_by(
    public_key: str, passkey: Passkey, statement: str, signature: str, assertion: Assertion
) -> bool:
    """The counter is not compared: synced passkeys keep none, and a statement works once anyway."""
    # Imported here because it is slow to load, and most processes never meet a passkey.
    from webauthn import verify_authentication_response
    from webauthn.helpers import bytes_to_base64url
    from webauthn.helpers.structs import AuthenticationCredential, AuthenticatorAssertionResponse

    def raw(text: str) -> bytes:
        return base64.b64decode(text, validate=True)

    try:
        client_data, credential_id = raw(assertion.client_data_json), raw(passkey.credential_id)
        response = AuthenticatorAssertionResponse(
            client_data, raw(assertion.authenticator_data), raw(signature)
        )
        verify_authentication_response(
            credential=AuthenticationCredential(
                bytes_to_base64url(credential_id), credential_id, response
            ),
            expected_challenge=challenge_for(statement),
            expected_rp_id=passkey.rp_id,
            expected_origin=passkey.origin,
            credential_public_key=raw(public_key),
            credential_current_sign_count=0,
            require_user_verification=True,
        )
        return not json.loads(client_data).get("crossOrigin")
    except Exception:  # On malformed input the library raises whatever its parsers do.
        return False
