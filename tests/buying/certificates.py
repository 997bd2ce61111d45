"""A throwaway certificate authority, for sellers on loopback."""

import ssl
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


class Authority:
    def __init__(self, folder):
        self._key, self.file = ec.generate_private_key(ec.SECP256R1()), folder / "authority.pem"
        signs = x509.KeyUsage(*[False] * 5, True, True, False, False)  # Certificates and CRLs.
        self.file.write_bytes(
            self._issue("authority", self._key, x509.BasicConstraints(True, None), signs)
        )

    def server(self, name):
        """The TLS settings of a server whose certificate has this alternative name."""
        key, file = ec.generate_private_key(ec.SECP256R1()), self.file.with_name("server.pem")
        secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        file.write_bytes(secret + self._issue("seller", key, x509.SubjectAlternativeName([name])))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(file)
        return context

    def _issue(self, subject, key, *extensions):
        now, day = datetime.now(UTC), timedelta(days=1)
        issuer, subject = (x509.Name.from_rfc4514_string(f"CN={n}") for n in ("authority", subject))
        draft = x509.CertificateBuilder(
            issuer, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        for extension in (
            *extensions,
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()),
        ):
            draft = draft.add_extension(extension, isinstance(extension, x509.BasicConstraints))
        return draft.sign(self._key, hashes.SHA256()).public_bytes(Encoding.PEM)
