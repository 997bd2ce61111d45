"""Bearer tokens for Kafka's OAUTHBEARER: where they come from, and keeping one fresh."""

import base64
import json
import logging
import re
import ssl
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from os import PathLike
from pathlib import Path
from typing import Any, Final, NamedTuple
from urllib.parse import urlsplit

from paylatch_common.errors import PaylatchError

_TIMEOUT_S: Final = 8.0  # A new client waits 10 s for its first token.
_PATIENCE_S: Final = 1.0  # For a new token, when there is an old one to go on with.
_RETRY_S: Final = 2.0
_BEARER: Final = re.compile(r"[A-Za-z0-9._~+/-]+=*")  # RFC 6750.
_OAUTH_ERROR: Final = re.compile(r"(invalid|unauthorized|unsupported|access)_[a-z_]{1,20}")

_log: Final = logging.getLogger("paylatch.kafka")


class NoToken(PaylatchError):
    """The source did not answer, and may do so later."""


class TokenRefused(NoToken):
    """A credential or a setting is wrong."""


class Token(NamedTuple):
    value: str
    expires_at: float  # In Unix seconds.

    def __repr__(self) -> str:
        return f"Token(expires_at={self.expires_at})"


class Tokens:
    """One token for all the clients of a process, replaced halfway through its life.

    It is an `oauth_cb`. librdkafka calls that from a thread of its own, whether or not anything
    polls the client.
    """

    def __init__(
        self, fetch: Callable[[], Token], extensions: Mapping[str, str] | None = None
    ) -> None:
        self.extensions = dict(extensions or {})
        self._fetch = fetch
        self._token: Token | None = None
        self._renew_at = 0.0
        self._renewal: Future[Token] | None = None
        self._renewing = ThreadPoolExecutor(1, thread_name_prefix="kafka-token")
        self._lock = threading.Lock()

    def __call__(self, _config: str | None) -> tuple[str, float, str, dict[str, str]]:
        value, expires_at = self.current()
        # librdkafka rejects an expired token, and no new client could then be made. Left to the
        # broker to reject, it is an outage like any other, and the client soon asks again.
        return value, max(expires_at, time.time() + _RETRY_S), "", self.extensions

    def current(self) -> Token:
        """Raises NoToken only if there has never been one. Later it gives the newest it has."""
        with self._lock:
            if self._renewal is None or (self._renewal.done() and time.time() >= self._renew_at):
                self._renewal = self._renewing.submit(self._renew)
            renewal = self._renewal
        wait([renewal], _TIMEOUT_S if self._token is None else _PATIENCE_S)
        if self._token is None and not renewal.done():
            raise NoToken("the source of Kafka's tokens does not answer")
        return self._token or renewal.result()

    def _renew(self) -> Token:
        try:
            token = self._fetch()
            if not _BEARER.fullmatch(token.value):
                raise TokenRefused("the token for Kafka has characters that no token may have")
            if token.expires_at <= time.time():
                raise NoToken("the token for Kafka has expired, or this machine's clock is wrong")
        except NoToken as error:
            self._renew_at = time.time() + _RETRY_S
            if self._token is not None:
                _log.warning("the token for Kafka could not be renewed: %s", error)
            raise
        self._token, self._renew_at = token, (time.time() + token.expires_at) / 2
        return token


def from_issuer(
    url: str, client_id: str, secret: str, scope: str | None = None, ca: str | None = None
) -> Token:
    """OAuth's client credentials grant, asked for as Kafka's own clients ask."""
    import httpx

    issuer = f"the token endpoint at {urlsplit(url).hostname}"
    form = {"grant_type": "client_credentials"} | ({"scope": scope} if scope else {})
    asked_at = time.time()
    try:
        answer = httpx.post(
            url,
            data=form,
            auth=(client_id, secret),
            verify=ssl.create_default_context(cafile=ca),
            timeout=_TIMEOUT_S / 2,
            trust_env=url.startswith("https:"),  # A proxy could read anything else.
        )
    except OSError:
        raise TokenRefused(f"the authorities to trust for {issuer} cannot be read") from None
    except httpx.HTTPError as error:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            raise TokenRefused(f"{issuer} has a certificate that is not trusted") from None
        raise NoToken(f"{issuer} does not answer ({type(error).__name__})") from None
    said, status = _json_object(answer.content), answer.status_code
    if answer.is_server_error or status in (408, 429):
        raise NoToken(f"{issuer} answers HTTP {status}")
    if not answer.is_success:
        # Only the standard's error code is quoted, since the rest may repeat the secret.
        code = said["error"] if _OAUTH_ERROR.fullmatch(str(said.get("error"))) else f"HTTP {status}"
        raise TokenRefused(f"{issuer} refused the client {client_id!r} ({code})")
    if not isinstance(value := said.get("access_token"), str):
        raise TokenRefused(f"{issuer} gave no access_token")
    lifetime_s = _seconds(said.get("expires_in"))
    ends = [end for end in (_expiry_in(value), lifetime_s and asked_at + lifetime_s) if end]
    if not ends:
        raise TokenRefused(f"{issuer} did not say when its token expires")
    return Token(value, min(ends))


def from_file(path: str | PathLike[str]) -> Token:
    """A JWT that something else keeps fresh, such as a Kubernetes service account's."""
    try:
        value = Path(path).read_text("utf-8-sig").strip()
    except (OSError, UnicodeError):
        raise TokenRefused("the token file is no readable file of UTF-8 text") from None
    if (expires_at := _expiry_in(value)) is None:
        raise TokenRefused("the token file holds no JWT with an expiry")
    return Token(value, expires_at)


def from_aws(region: str) -> Token:
    """For Amazon MSK's IAM, signed with the credentials that AWS's own tools would find."""
    try:
        from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
    except ModuleNotFoundError:
        raise TokenRefused('IAM needs the msk extra: pip install "paylatch[msk]"') from None
    try:
        value, expires_at_ms = MSKAuthTokenProvider.generate_auth_token(region)
    except AttributeError:  # What the signer raises when it finds none.
        raise TokenRefused("no AWS credentials were found") from None
    except Exception as error:  # Its message may quote the output of a credential process.
        raise NoToken(f"AWS gave no credentials ({type(error).__name__})") from None
    return Token(value, expires_at_ms / 1000)


def _expiry_in(jwt: str) -> float | None:
    """The broker checks the signature. Here the claim only says when to renew."""
    try:
        _, claims, _ = jwt.split(".")
        return _seconds(_json_object(base64.urlsafe_b64decode(claims + "==")).get("exp"))
    except ValueError:
        return None


def _seconds(value: object) -> float | None:
    return float(str(value)) if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", str(value)) else None


def _json_object(text: bytes) -> dict[str, Any]:
    try:
        found = json.loads(text)
    except ValueError:
        return {}
    return found if isinstance(found, dict) else {}
