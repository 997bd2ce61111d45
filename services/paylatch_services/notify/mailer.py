"""One attempt to hand one mail to the operator's SMTP server."""

import asyncio
import re
import ssl
from datetime import UTC, datetime
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import parseaddr
from typing import Final

import aiosmtplib
from pydantic import SecretStr
from yarl import URL

from paylatch_services.notify.letters import Letter
from paylatch_services.notify.notice import Notice

_TIMEOUT_S: Final = 30.0
_CONNECTIONS: Final = 4
_PORTS: Final = {"smtps": 465, "smtp+starttls": 587, "smtp": 25}
_ATOM: Final = r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+"
# In a header `=?` begins an encoded word, which may decode to anything.
_ADDRESS: Final = re.compile(rf"(?!.*=\?){_ATOM}(\.{_ATOM})*@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*")


class Mailer:
    def __init__(self, url: SecretStr, sender: str) -> None:
        self._url = URL(url.get_secret_value())
        self._sender, self._return_path = sender, parseaddr(sender)[1]
        self._tls = ssl.create_default_context()
        self._connections = asyncio.Semaphore(_CONNECTIONS)

    async def send(self, to: str | None, letter: Letter, notice: Notice) -> str | None:
        """None if the server took it. Else why not, never in its words, which may echo a secret."""
        if to is None or not _ADDRESS.fullmatch(to):
            return "the address is erased or malformed; invite the person again"
        try:
            async with self._connections:
                await self._hand_over(to, self._message(to, letter, notice))
        except aiosmtplib.SMTPRecipientsRefused as refused:
            return f"the server refused the address with {refused.recipients[0].code}"
        except aiosmtplib.SMTPAuthenticationError as refused:
            return f"the server refused the user and password with {refused.code}"
        except aiosmtplib.SMTPResponseException as refused:
            return f"the server answered {refused.code}"
        except TimeoutError:
            return f"the server did not finish within {_TIMEOUT_S:g} s"
        except (aiosmtplib.SMTPException, OSError, ValueError) as error:
            return _cause_of(error)
        return None

    def _message(self, to: str, letter: Letter, notice: Notice) -> EmailMessage:
        message = EmailMessage(SMTP)
        message["From"], message["To"], message["Subject"] = self._sender, to, letter.subject
        message["Date"] = datetime.fromtimestamp(notice.at_ms // 1000, UTC)
        message["Message-ID"] = f"<{notice.id}@{self._return_path.rpartition('@')[2]}>"
        message["Auto-Submitted"] = "auto-generated"
        message.set_content(letter.text, cte="quoted-printable")
        message["Content-Language"] = letter.language
        return message

    async def _hand_over(self, to: str, message: EmailMessage) -> None:
        url = self._url
        client = aiosmtplib.SMTP(
            hostname=url.raw_host,
            port=url.explicit_port or _PORTS[url.scheme],
            username=url.user,
            password=url.password,
            use_tls=url.scheme == "smtps",
            start_tls=url.scheme == "smtp+starttls",
            tls_context=self._tls,
            timeout=None,
        )
        try:
            async with asyncio.timeout(_TIMEOUT_S):
                await client.connect()
                await client.sendmail(self._return_path, [to], message.as_bytes())
            # The mail is taken, so a failed QUIT must not cause a duplicate.
            await asyncio.gather(client.quit(timeout=1), return_exceptions=True)
        finally:
            client.close()


def _cause_of(error: Exception) -> str:
    if isinstance(error, ssl.SSLError) or isinstance(error.__cause__, ssl.SSLError):
        return "the server's TLS handshake or certificate is not valid"
    if isinstance(error, OSError):
        return "no connection to the server could be made or kept"
    return "the server lacks STARTTLS, or a way to sign in, that PAYLATCH_SMTP_URL asks for"
