"""Alipay's RSA2: SHA-256 with PKCS #1 v1.5, over sorted fields or over a reply's own text."""

import base64
import re
from collections.abc import Mapping
from typing import Final

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.padding import PKCS1v15
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey, RSAPublicKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import load_der_private_key, load_der_public_key

from paylatch_services.rails.settings import Mistake

_MIN_BITS: Final = 2048
# Alipay's tools write bare base64 and OpenSSL writes PEM. In a variable, line ends are often `\n`.
_NOT_THE_KEY: Final = re.compile(r"-----[A-Z ]+-----|\\[rn]|\s")


def read_private_key(text: str) -> RSAPrivateKey:
    """PKCS #1 or PKCS #8. Raises Mistake."""
    try:
        key = load_der_private_key(_der(text), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise Mistake("give the app's private key, as PEM or base64, with no passphrase") from None
    if not isinstance(key, RSAPrivateKey) or key.key_size < _MIN_BITS:
        raise Mistake(f"RSA2 needs an RSA key of {_MIN_BITS} bits or more")
    return key


def read_public_key(text: str) -> RSAPublicKey:
    """Raises Mistake."""
    try:
        key = load_der_public_key(_der(text))
    except (ValueError, UnsupportedAlgorithm):
        raise Mistake("give Alipay's public key, as PEM or base64, and not a certificate") from None
    if not isinstance(key, RSAPublicKey) or key.key_size < _MIN_BITS:
        raise Mistake(f"RSA2 needs an RSA key of {_MIN_BITS} bits or more")
    return key


def _der(text: str) -> bytes:
    return base64.b64decode(_NOT_THE_KEY.sub("", text), validate=True)


def signed_text(fields: Mapping[str, str]) -> str:
    return "&".join(f"{name}={value}" for name, value in sorted(fields.items()))


def sign(key: RSAPrivateKey, content: bytes) -> str:
    return base64.b64encode(key.sign(content, PKCS1v15(), SHA256())).decode()


def is_signed(key: RSAPublicKey, content: bytes, signature: str) -> bool:
    try:
        key.verify(base64.b64decode(signature), content, PKCS1v15(), SHA256())
    except (InvalidSignature, ValueError):
        return False
    return True
