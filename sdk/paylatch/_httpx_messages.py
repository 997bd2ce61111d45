"""Translates between httpx's requests and responses and the documents of `POST /v1/fetch`."""

import hashlib
import re
from typing import Final

import httpx

from paylatch._purchase_errors import PurchaseRefused
from paylatch._results import Payment, SellerResponse
from paylatch_common.http import Json

# The 32 hex digits that httpx makes up for each multipart request.
_RANDOM_BOUNDARY: Final = re.compile(r"multipart/form-data; boundary=([0-9a-f]{32})")
_OF_THE_CONNECTION: Final = ("host", "connection", "transfer-encoding", "content-length")


def request_document(request: httpx.Request) -> Json:
    """The request must have been read."""
    try:
        body = request.content.decode()
    except UnicodeDecodeError:
        raise PurchaseRefused(
            "Paylatch sends only a body of UTF-8 text, and this one is binary. Nothing was sent. "
            "If the seller takes it in another form, such as base64 in JSON, send that."
        ) from None
    headers = {
        name: text for name, text in request.headers.items() if name not in _OF_THE_CONNECTION
    }
    if found := _RANDOM_BOUNDARY.fullmatch(headers.get("content-type", "")):
        # With a new boundary each time, a retry would be another request.
        steady = hashlib.sha256(body.replace(found[1], "").encode()).hexdigest()[:32]
        body = body.replace(found[1], steady)
        headers["content-type"] = found[0].replace(found[1], steady)
    # httpx has already turned a name and password into a header.
    url = request.url.copy_with(userinfo=b"", fragment=None)
    document = {"method": request.method, "url": str(url), "headers": headers}
    return {**document, "body": body} if body else document


def httpx_response(response: SellerResponse, payment: Payment | None) -> httpx.Response:
    """Raises httpx.DecodingError now, if reading it would, while the purchase is unfinished."""
    sized = response.headers | (
        {"content-length": str(len(response.body))} if response.body else {}
    )
    # The gateway reads a header's bytes as Latin-1, so this gives them back.
    headers = [(name.encode(), text.encode("latin-1", "replace")) for name, text in sized.items()]
    if "content-encoding" in sized:
        httpx.Response(response.status, headers=headers, content=response.body)
    return httpx.Response(
        response.status,
        headers=headers,
        stream=httpx.ByteStream(response.body),
        extensions={"paylatch_payment": payment},
    )
