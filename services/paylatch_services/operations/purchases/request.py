"""An agent's request, as it will be sent to a seller, and the response."""

import re
from collections.abc import Mapping
from typing import Final, NamedTuple
from urllib.parse import unquote

import msgspec
from yarl import URL

from paylatch_schemas.documents.fetch import FetchDocument
from paylatch_schemas.identifiers import holds_token
from paylatch_schemas.origins import spell_origin
from paylatch_schemas.purchases import LONGEST_URL
from paylatch_schemas.record import canonical, sha256_hex
from paylatch_streams.core.refusals import invalid

# They describe one connection, and the gateway makes its own.
CONNECTION_HEADERS: Final = frozenset(
    {
        "connection", "content-length", "expect", "host", "keep-alive", "proxy-authenticate",
        "proxy-authorization", "proxy-connection", "te", "trailer", "transfer-encoding", "upgrade",
    }
)  # fmt: skip
_PAYMENT_HEADERS: Final = frozenset({"payment-signature", "x-payment", "payment-authorization"})
_ALREADY_ENCODED: Final = re.compile(r"[A-Za-z0-9._~:/?#\[\]@!$&'()*+,;=%-]+")
LARGEST_RESPONSE: Final = 10 * 2**20


class Target(NamedTuple):
    """A URL in the parts that are checked. What is sent is put together from these alone."""

    origin: str
    path: str
    query: str

    @classmethod
    def of(cls, text: str) -> "Target":
        """Raises ValueError with the fix."""
        try:
            url = URL(text.strip())
            host, port = url.host_subcomponent, url.port
        except ValueError:
            raise ValueError("is not a URL; write one such as https://example.com/data") from None
        if url.scheme not in ("http", "https") or not host or "*" in host:
            raise ValueError("must start with https://, and then name a host")
        if url.raw_user is not None or url.raw_password is not None:
            raise ValueError("must not hold a user or password; send those in a header")
        if not text.strip().isprintable():
            raise ValueError("must not hold control characters")
        if _ALREADY_ENCODED.fullmatch(text):  # Encoding it again would break a signed URL.
            url = URL(text, encoded=True)
        target = cls(
            spell_origin(f"{url.scheme.lower()}://{host}:{port}"),
            url.raw_path,
            url.raw_query_string,
        )
        if len(str(target)) > LONGEST_URL:
            raise ValueError(f"is over {LONGEST_URL} characters once it is encoded")
        return target

    def __str__(self) -> str:
        return self.origin + self.path + (f"?{self.query}" if self.query else "")


class SellerRequest(NamedTuple):
    method: str
    target: Target
    headers: Mapping[str, str]  # Their names are in lower case.
    body: bytes | None

    @classmethod
    def of(cls, document: FetchDocument) -> "SellerRequest":
        try:
            target = Target.of(document.url)
        except ValueError as error:
            raise invalid("url", str(error)) from None
        given = {name.lower(): value.strip() for name, value in (document.headers or {}).items()}
        headers = {name: value for name, value in given.items() if name not in CONNECTION_HEADERS}
        is_paying = headers.get("authorization", "").lower().startswith("payment ")
        if is_paying or _PAYMENT_HEADERS & headers.keys():
            raise invalid("headers", "leave the payment out; Paylatch adds it")
        texts = {"url": document.url, "headers": str(headers), "body": document.body or ""}
        for field, text in texts.items():
            if holds_token(unquote(text)):
                raise invalid(field, "holds a Paylatch token, which no seller may see; remove it")
        return cls(document.method, target, headers, (document.body or "").encode() or None)

    def digest(self, account: str) -> str:
        """Headers are left out, since a retry may carry a newer token or trace."""
        parts = (account, self.method, str(self.target), sha256_hex(self.body or b""))
        return sha256_hex(canonical(parts))

    def with_header(self, name: str, value: str) -> "SellerRequest":
        return self._replace(headers={**self.headers, name: value})


class SellerResponse(msgspec.Struct, frozen=True):
    status: int
    headers: tuple[tuple[str, str], ...]  # Their names are in lower case.
    body: bytes

    def without(self, *secrets: str) -> "SellerResponse":
        """For a seller that echoes its request."""
        headers, body = self.headers, self.body
        for secret in secrets:
            blank = "*" * len(secret)
            headers = tuple((name, value.replace(secret, blank)) for name, value in headers)
            body = body.replace(secret.encode(), blank.encode())
        return SellerResponse(self.status, headers, body)
