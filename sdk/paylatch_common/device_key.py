"""The Ed25519 key with which a person signs, and the file that keeps it."""

import base64
import os
from pathlib import Path
from typing import Self

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from paylatch_common.errors import PaylatchError


class DeviceKey:
    """An Ed25519 key that signs for one person. Keep it where no agent can read it."""

    def __init__(self, private_key: Ed25519PrivateKey) -> None:
        self._private_key = private_key
        self.public_key = base64.b64encode(private_key.public_key().public_bytes_raw()).decode()

    @classmethod
    def generate(cls) -> Self:
        return cls(Ed25519PrivateKey.generate())

    @classmethod
    def load(cls, path: Path | str) -> Self:
        try:
            key = serialization.load_pem_private_key(Path(path).read_bytes(), password=None)
        except (ValueError, TypeError, UnsupportedAlgorithm):
            key = None
        if not isinstance(key, Ed25519PrivateKey):
            raise PaylatchError(f"{path} is not an unencrypted Ed25519 private key in PEM form.")
        return cls(key)

    def save(self, path: Path | str) -> None:
        """Writes a file that only its owner can read. Raises FileExistsError if there is one."""
        pem = self._private_key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(pem)
            file.flush()
            os.fsync(file.fileno())

    def signed(self, approver: str, statement: str) -> dict[str, str]:
        """A signed statement, as the API takes it."""
        return {"approver": approver, "statement": statement, "signature": self.sign(statement)}

    def sign(self, text: str) -> str:
        return base64.b64encode(self._private_key.sign(text.encode())).decode()
