"""Stands in for a browser where no script needs to run: cookies, forms and a passkey."""

import json
from types import SimpleNamespace

import cbor2
import httpx
from lxml import html

from tests.core.authenticator import ATTESTED, PRESENT, VERIFIED, Authenticator, b64url
from tests.system.api import ok


class Page:
    def __init__(self, response):
        self.response, self.status, self.path = response, response.status_code, response.url.path
        self.tree = html.fromstring(response.text or "<p></p>")

    @property
    def text(self):
        return " ".join(self.tree.xpath("//main")[0].text_content().split())

    def part(self, id):
        return " ".join(self.tree.get_element_by_id(id).text_content().split())

    def form(self, action):
        """The first whose action ends so."""
        return next(f for f in self.tree.forms if (f.action or self.path).endswith(action))


class Browser:
    def __init__(self, stack, language="en"):
        self.origin = stack.url.replace("127.0.0.1", "localhost")
        self.passkey, self._handle = Authenticator(self.origin), None
        self.http = httpx.Client(
            base_url=self.origin,
            headers={"Accept-Language": language},
            follow_redirects=True,
            timeout=60,
            trust_env=False,
        )

    def join(self, account, person="maria", role="owner", **more):
        invitation = {"name": person.title(), "role": role, **more}
        link = ok(account.owner.put(f"/v1/people/{person}", invitation))["link"]
        self.submit(Page(self.http.get(link)), link.rpartition("/")[2])
        return self

    def beside(self):
        """Another browser, signed in with this one's passkey."""
        other = Browser(SimpleNamespace(url=self.origin))
        other.passkey, other._handle = self.passkey, self._handle
        other.submit(other.open("sign-in"), "sign-in")
        return other

    def open(self, path, **query):
        return Page(self.http.get(f"/console/{path}", params=query or None))

    def fill(self, page, action, **fields):
        """Where a form goes and what it holds, with the passkey's answer if it asks for one."""
        form = page.form(action)
        values = {}
        for name, value in form.form_values():
            values.setdefault(name, []).append(value)
        if ceremony := form.get("data-passkey"):
            options = json.loads(form.get("data-options"))
            values["credential"] = json.dumps(getattr(self, f"_{ceremony}")(options))
        return form.action or page.path, values | fields

    def post(self, path, values):
        return Page(self.http.post(path, data=values, headers={"Origin": self.origin}))

    def submit(self, page, action, **fields):
        return self.post(*self.fill(page, action, **fields))

    def _credential(self, **parts):
        id = b64url(self.passkey.raw_id)
        response = {name: b64url(raw) for name, raw in parts.items()}
        return {"id": id, "rawId": id, "type": "public-key", "response": response}

    def _create(self, options):
        key, self._handle = self.passkey, options["user"]["id"]
        attested = bytes(16) + len(key.raw_id).to_bytes(2) + key.raw_id + key.cose
        data = key.header(PRESENT | VERIFIED | ATTESTED) + attested
        return self._credential(
            attestationObject=cbor2.dumps({"fmt": "none", "attStmt": {}, "authData": data}),
            clientDataJSON=key.client_data(options["challenge"], type="webauthn.create"),
        )

    def _get(self, options):
        data, client, signature = self.passkey.respond(options["challenge"])
        answer = self._credential(
            authenticatorData=data, clientDataJSON=client, signature=signature
        )
        answer["response"]["userHandle"] = self._handle
        return answer
