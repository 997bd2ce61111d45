"""Requests to a gateway: problems become exceptions, and doubt becomes a retry."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any, Final, NamedTuple
from urllib.parse import quote

import httpx

from paylatch_common.closeable import Closeable
from paylatch_common.errors import PaylatchError

Json = dict[str, Any]
Query = Mapping[str, str | int | float | None]

RETRY_FOR_S: Final = 15.0

_REQUEST_TIMEOUT_S: Final = 30.0
_FIRST_PAUSE_S: Final = 0.1
_LONGEST_PAUSE_S: Final = 2.0
_UNAVAILABLE: Final = (502, 503, 504)  # The other two are how a proxy says that it lost us.
_FROM_A_SELLER: Final = ("seller_unreachable", "response_too_large")  # The gateway's own 502s.
_SHORTEST_TIMEOUT_S: Final = 0.001
_IN_DOUBT: Final = "The outcome is not known"
_NEVER_SENT: Final = (httpx.ConnectError, httpx.ConnectTimeout)


class Problem(PaylatchError):
    """The gateway refused the request. `document` is its RFC 9457 problem."""

    __module__ = "paylatch"
    after_doubt = False  # An earlier copy of the request may have been carried out.

    def __init__(self, status: int, document: Json) -> None:
        self.status = status
        self.document = document
        self.code = str(document.get("code", f"http_{status}"))
        detail = document.get("detail") or document.get("title") or "The request was refused."
        if (field := document.get("field")) and not str(detail).startswith(str(field)):
            detail = f"{field}: {detail}"
        super().__init__(f"{detail} ({self.code})")


class NoAnswer(PaylatchError):
    """Retrying the request for as long as was allowed brought no usable answer."""

    __module__ = "paylatch"


class OutcomeUnknown(NoAnswer):
    """The request may have been carried out. Retry it as it was: a new ID could pay twice."""

    __module__ = "paylatch"


def route(*segments: str) -> str:
    """A path under `/v1`. Dots are escaped too, or an ID of `..` would name another route."""
    return "/v1/" + "/".join(
        quote(segment, safe=":") if segment.strip(".") else "%2E" * len(segment)
        for segment in segments
    )


class Call(NamedTuple):
    method: str
    path: str
    body: Json | None = None
    query: Query | None = None
    held_s: float = 0  # How long the gateway is asked to hold its answer back.
    deadline: float = math.inf  # By `time.monotonic`. No wait and no retry goes past it.
    headers: Mapping[str, str] | None = None

    def build(self, client: httpx.Client | httpx.AsyncClient) -> httpx.Request:
        left_s = max(self.deadline - time.monotonic(), _SHORTEST_TIMEOUT_S)
        return client.build_request(
            self.method,
            self.path,
            json=self.body,
            headers=self.headers,
            params={name: value for name, value in (self.query or {}).items() if value is not None},
            timeout=min(_REQUEST_TIMEOUT_S + self.held_s, left_s),
        )


class Retries:
    """Decides whether, and when, one request is sent again."""

    def __init__(self, url: str, call: Call, retry_for_s: float) -> None:
        self._url = url
        self._is_write = call.method != "GET"
        self._retry_for_s = retry_for_s
        self._deadline = min(time.monotonic() + call.held_s + retry_for_s, call.deadline)
        self._pause_s = _FIRST_PAUSE_S
        self._may_have_arrived = False

    def pause_after(self, failure: httpx.RequestError | httpx.Response) -> float:
        """Raises if the gateway refused the request, or the time for retries has run out."""
        # The time for which an answer was rightly held back does not use up the time for retries.
        self._deadline = min(self._deadline, time.monotonic() + self._retry_for_s)
        pause_s, self._pause_s = self._pause_s, min(2 * self._pause_s, _LONGEST_PAUSE_S)
        if isinstance(failure, httpx.RequestError):
            cause = str(failure) or type(failure).__name__
            self._may_have_arrived |= not isinstance(failure, _NEVER_SENT)
        else:
            problem = _problem(failure)
            problem.after_doubt = self._may_have_arrived
            pause_s = max(pause_s, retry_after_s(failure))
            if failure.status_code in _UNAVAILABLE and problem.code not in _FROM_A_SELLER:
                detail = str(problem.document.get("detail", failure.reason_phrase))
                cause, self._may_have_arrived = detail.partition(_IN_DOUBT)[0].rstrip(". "), True
            elif not _passes_soon(problem):
                raise problem
            elif self._may_have_arrived and self._is_write:
                cause = problem.code  # This copy was turned away, but an earlier one may have run.
            elif time.monotonic() + pause_s <= self._deadline:
                return pause_s
            else:
                raise problem
        if time.monotonic() + pause_s <= self._deadline:
            return pause_s
        unavailable = f"Paylatch at {self._url} is unavailable ({cause})."
        if self._may_have_arrived and self._is_write:
            raise OutcomeUnknown(f"{unavailable} {_IN_DOUBT}: retry the same request.") from None
        raise NoAnswer(f"{unavailable} Nothing was changed.") from None


def connection(url: str, token: str) -> dict[str, Any]:
    """The arguments of an httpx client."""
    if not (token.isascii() and token.isprintable() and token and " " not in token):
        raise PaylatchError("That is not a token. A token is one word, such as plt_ABC123.")
    base_url = _parse_url(url)
    return {
        "base_url": base_url,
        "headers": {"Authorization": f"Bearer {token}"},
        # A proxy from the environment must not be handed a local stack's tokens.
        "trust_env": base_url.host not in ("127.0.0.1", "localhost", "::1"),
    }


class Requests(ABC):
    """The API's requests, however they reach a gateway."""

    @abstractmethod
    def call(self, call: Call) -> Json: ...

    def get(self, path: str, query: Query | None = None) -> Json:
        return self.call(Call("GET", path, query=query))

    def post(self, path: str, body: Json | None = None, query: Query | None = None) -> Json:
        return self.call(Call("POST", path, body, query))

    def put(self, path: str, body: Json) -> Json:
        return self.call(Call("PUT", path, body))

    def items(self, path: str, query: Query | None = None) -> Iterator[Json]:
        """Every item of a list. A page is fetched when it is reached."""
        cursor = None
        while True:
            page = self.get(path, {**(query or {}), "cursor": cursor})
            yield from page["items"]
            if not (cursor := page.get("next")):
                return


class Api(Requests, Closeable):
    """One token's connection to one gateway. Threads may share it."""

    def __init__(self, url: str, token: str, *, retry_for_s: float = RETRY_FOR_S) -> None:
        self.url = url
        self._retry_for_s = retry_for_s
        self._client = httpx.Client(**connection(url, token))

    def close(self) -> None:
        self._client.close()

    def call(self, call: Call) -> Json:
        return document_of(self.send(call))

    @contextmanager
    def download(self, path: str, query: Query | None = None) -> Iterator[Iterator[bytes]]:
        with closing(self.send(Call("GET", path, query=query), stream=True)) as response:
            try:
                yield response.iter_bytes()
            except httpx.RequestError as error:
                raise NoAnswer(f"The download from {self.url} broke off: {error}.") from None

    def send(self, call: Call, *, stream: bool = False) -> httpx.Response:
        """A successful answer.

        After a 429, a 503 or a lost connection the very same request is sent again, which the API
        makes safe for every write.
        """
        retries = Retries(self.url, call, self._retry_for_s)
        while True:
            try:
                response = self._client.send(call.build(self._client), stream=stream)
                if response.is_success:
                    return response
                response.read()
            except httpx.RequestError as error:
                time.sleep(retries.pause_after(error))
            else:
                time.sleep(retries.pause_after(response))


def _parse_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65_535:
        raise PaylatchError(f"{text!r} is not a URL such as http://127.0.0.1:8400.")
    return url


def _passes_soon(problem: Problem) -> bool:
    """Open payments may be waiting for a person, and a day's quota comes back only slowly."""
    return problem.status == 429 and problem.code not in ("too_many_open", "quota_exceeded")


def retry_after_s(response: httpx.Response) -> int:
    seconds = response.headers.get("Retry-After", "")
    return int(seconds) if seconds.isdecimal() else 0


def _json_object(response: httpx.Response) -> Json | None:
    try:
        document = response.json()
    except ValueError:
        return None
    return document if isinstance(document, dict) else None


def _problem(response: httpx.Response) -> Problem:
    fallback = {"detail": f"{response.url} answered {response.reason_phrase}."}
    return Problem(response.status_code, _json_object(response) or fallback)


class _Tagged(Json):
    etag: str


def document_of(response: httpx.Response) -> Json:
    if (document := _json_object(response)) is None:
        raise PaylatchError(f"{response.url} did not answer with JSON. Is it a Paylatch gateway?")
    if "ETag" in response.headers:
        document = _Tagged(document)
        document.etag = response.headers["ETag"]
    return document


def etag_of(answer: Json) -> str:
    """Empty if the answer had none."""
    return answer.etag if isinstance(answer, _Tagged) else ""


def require_etag(etag: str) -> str:
    if not etag:
        raise PaylatchError(
            "What was read had no ETag, so an edit could undo someone else's. Upgrade the "
            "gateway, and let any proxy pass that header on."
        )
    return etag
