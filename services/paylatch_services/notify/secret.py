"""Signing secrets are derived wherever they are needed, so that none is ever stored."""

import base64
import hmac

from pydantic import SecretStr

from paylatch_schemas.record import canonical


def signing_secret(key: SecretStr, ledger_id: str, account: str, webhook: str, nonce: str) -> str:
    subject = canonical(["paylatch-webhook-v1", ledger_id, account, webhook, nonce])
    derived = hmac.digest(key.get_secret_value().encode(), subject, "sha256")
    return f"whsec_{base64.b64encode(derived).decode()}"
