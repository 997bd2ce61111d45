"""One request to the console: its language, its cookies, its form, and the page that answers it."""

import hmac
import re
import secrets
from collections.abc import Awaitable, Callable
from copy import copy
from functools import partial
from typing import Final, TypeVar
from urllib.parse import parse_qsl, urlencode, urlsplit

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from starlette.datastructures import ImmutableMultiDict
from starlette.types import Receive, Scope, Send

from paylatch_services.console.language import LANGUAGES, N_, catalogue, choose_language
from paylatch_services.console.rendering import STYLESHEETS, templates
from paylatch_services.console.uploads import Upload, read_multipart
from paylatch_services.operations.backend import Backend, Principal
from paylatch_services.operations.drafts import Draft
from paylatch_streams.core.access.state import Person
from paylatch_streams.core.account import Account
from paylatch_streams.core.refusals import Refusal, invalid
from paylatch_streams.kafka.cluster import Unavailable

T = TypeVar("T")

ROOT: Final = "/console"

_MOST_FIELDS: Final = 2000
_LOCAL_PATH: Final = re.compile(rf"{ROOT}/[!-~]*")
_CHANGED: Final = N_("This changed after your page was loaded, so your request was refused.")
_STALE_FORM: Final = N_("This form is out of date or came from another site. Reload the page.")


def local_path(wanted: str | None) -> str:
    """Where a link or a form may lead: never out of the console."""
    return wanted if wanted and _LOCAL_PATH.fullmatch(wanted) else f"{ROOT}/"


class _ShownByGet(HTMLResponse):
    """A page that answers a form. If it can be kept, the browser is sent to fetch it.

    So reloading it, going back to it or changing its language never sends the form again.
    """

    def __init__(self, page: str, status: int, url: str, keep: Callable[[], Awaitable[bool]]):
        super().__init__(page, status)
        self._url, self._keep = url, keep

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not await self._keep():
            return await super().__call__(scope, receive, send)
        redirect = RedirectResponse(self._url, 303)
        redirect.raw_headers += [each for each in self.raw_headers if each[0] == b"set-cookie"]
        return await redirect(scope, receive, send)


class Visit:
    who: Principal  # Set, like `person`, once a session has been admitted.

    def __init__(self, request: Request) -> None:
        self.request = request
        self.backend: Backend = request.state.backend
        self.origin: str = self.backend.cluster.settings.public_origin
        accepted = request.headers.get("accept-language", "")
        self.language = choose_language(self.cookie("language"), accepted)
        self.person: Person | None = None
        self.timezone = "UTC"
        self.is_suspended = False
        self.author: str | None = None  # Whose drafts these are. A stranger has none.
        self.seq = 0  # The page shows at least this much of the journal.
        self.when_late = _CHANGED  # Shown if the form would undo what its page did not show.
        self.form: ImmutableMultiDict[str, str] = ImmutableMultiDict()
        self.files: dict[str, Upload] = {}
        self._browser = self.cookie("browser") or secrets.token_urlsafe(24)
        self.nonce = secrets.token_hex(16)

    @property
    def key(self) -> str:
        """A secret that only this browser holds."""
        return self.cookie("session") or self._browser

    @property
    def csrf_token(self) -> str:
        return hmac.new(self.key.encode(), b"csrf", "sha256").hexdigest()

    @property
    def token_secret(self) -> bytes | None:
        """The same whenever the same form is sent, if that has the macro `once`."""
        if not self.field("once"):
            return None
        sent = f"{self.request.url.path}?{urlencode(self.form.multi_items())}"
        return hmac.digest(self.key.encode(), sent.encode(), "sha256")

    @property
    def here(self) -> str:
        """The address at which a GET shows this page."""
        url = self.request.url
        query = f"draft={self.nonce}" if self.request.method == "POST" else url.query
        return local_path(f"{url.path}?{query}" if query else url.path)

    @property
    def came_from(self) -> str:
        """The page that the form was on, as it stands now. A draft would show how it stood."""
        url = urlsplit(self.field("came_from") or self.request.headers.get("referer", ""))
        is_page = url.path != self.request.url.path and "draft=" not in url.query
        return local_path(f"{url.path}?{url.query}".removesuffix("?") if is_page else None)

    @property
    def me(self) -> Person:
        if self.person is None:
            # A stop is admitted even while the archive, which knows the person, cannot be read.
            raise Unavailable("it cannot tell who is signed in")
        return self.person

    @property
    def seen_seq(self) -> int:
        """How much of the journal the form's page showed. If it does not say, it showed none."""
        return int(text) if re.fullmatch(r"[0-9]{1,18}", text := self.field("seen_seq")) else 0

    async def read(self, look: Callable[[Account], T]) -> T:
        return await self.backend.read(self.who, look)

    def field(self, name: str) -> str:
        return self.form.get(name, "").strip()

    async def read_form(self) -> None:
        is_multipart = self.request.headers.get("content-type", "").startswith("multipart/")
        try:
            if is_multipart:
                self.form, self.files = await read_multipart(self.request)
            else:
                body = (await self.request.body()).decode()
                pairs = parse_qsl(body, True, errors="strict", max_num_fields=_MOST_FIELDS)
                self.form = ImmutableMultiDict(pairs)
        except ValueError:
            raise invalid(
                "body", f"is not a form of up to {_MOST_FIELDS} fields in UTF-8"
            ) from None
        is_ours = hmac.compare_digest(self.field("csrf").encode(), self.csrf_token.encode())
        if not is_ours or self.request.headers.get("origin", self.origin) != self.origin:
            raise Refusal("forbidden", "stale_form", _STALE_FORM)

    def page(self, template: str, status: int = 200, /, **values: object) -> Response:
        is_answer = self.request.method == "POST"
        notice = "" if is_answer else self._notice()
        values |= {"stylesheet": STYLESHEETS.get(template.partition("/")[0]), "notice": notice}
        if is_answer and self.author is not None:
            pages = {language: self._render(template, language, values) for language in LANGUAGES}
            drafts, draft = self.backend.drafts, Draft(status, pages)
            keep = partial(drafts.keep, self.author, self.nonce, self.key, draft)
            response: Response = _ShownByGet(pages[self.language], status, self.here, keep)
        else:
            response = HTMLResponse(self._render(template, self.language, values), status)
        if self.cookie("browser") is None:
            self.set_cookie(response, "browser", self._browser)
        if notice and "paylatch-after" not in self.request.headers:
            self.set_cookie(response, "notice", "", 0)
        return response

    def _render(self, template: str, language: str, values: dict[str, object]) -> str:
        visit = copy(self)
        visit.language = language
        return templates(language).get_template(template).render(values, visit=visit)

    def redirect(self, path: str, notice: str | None = None) -> Response:
        """`notice` is a message marked with `N_`, which the next page shows once."""
        response = RedirectResponse(local_path(path), 303)
        if notice is not None:
            self.set_cookie(response, "notice", notice.encode().hex(), 60)
        return response

    def cookie(self, name: str) -> str | None:
        return self.request.cookies.get(self._cookie_name(name))

    def set_cookie(
        self, response: Response, name: str, value: str, life_s: int | None = None
    ) -> None:
        # Lax, since a link in an email must arrive signed in. No GET changes anything.
        response.set_cookie(
            self._cookie_name(name),
            value,
            life_s,
            secure=self._is_secure,
            httponly=True,
            samesite="lax",
        )

    @property
    def _is_secure(self) -> bool:
        return self.origin.startswith("https:")

    def _cookie_name(self, name: str) -> str:
        return f"{'__Host-' if self._is_secure else ''}paylatch_{name}"

    def _notice(self) -> str:
        """Any page on this host can write a cookie, so only our own words are shown from one."""
        text = self.cookie("notice") or ""
        is_hex = re.fullmatch(r"([0-9a-f]{2})*", text)
        notice = bytes.fromhex(text).decode(errors="replace") if is_hex else ""
        return notice if notice in catalogue("zh-Hans") else ""
