"""Calls the public HTTP API for one account, and retries as the contract asks."""

from datetime import UTC, datetime
from typing import Any, Final

import httpx

from paylatch_common.http import Api
from paylatch_services.proving.drill.waiting import DrillError, wait_until

OWNER: Final = "owner"
OPERATOR: Final = "operator"

Document = dict[str, Any]


class Caller:
    def __init__(self, http: httpx.Client, operator_token: str) -> None:
        self._http = http
        self.tokens = {OPERATOR: operator_token}

    def create_account(self, name: str, funding: Document) -> None:
        # It is about noon there, so no budget starts afresh during the run.
        zone = f"Etc/GMT{datetime.now(UTC).hour - 12:+d}"
        opening = {"id": name, "timezone": zone, "funding": [funding]}
        self.tokens[OWNER] = self.call("POST", "accounts", opening, who=OPERATOR)["token"]

    def create_agent(self, name: str, policy: Document) -> None:
        self.tokens[name] = self.call("POST", "agents", {"id": name, "policy": policy})["token"]

    def items(self, path: str, **query: Any) -> list[Document]:
        page = self.call("GET", path, limit=500, **query)
        items: list[Document] = page["items"]
        while page["next"]:
            page = self.call("GET", path, limit=500, cursor=page["next"], **query)
            items += page["items"]
        return items

    def as_owner(self) -> Api:
        return Api(str(self._http.base_url), self.tokens[OWNER])

    def export(self) -> list[bytes]:
        return self._request("GET", "audit", None, OWNER).content.splitlines()

    def call(
        self, method: str, path: str, body: object = None, *, who: str = OWNER, **query: Any
    ) -> Document:
        return document_of(self._request(method, path, body, who, **query))

    def succeeds(self, method: str, path: str) -> bool:
        return self._request(method, path, None, OWNER).is_success

    def _request(
        self, method: str, path: str, body: object, who: str, **query: Any
    ) -> httpx.Response:
        """As the contract asks, a 503 or a lost answer is met by retrying the request."""
        headers = {"Authorization": f"Bearer {self.tokens[who]}"}

        def answered() -> httpx.Response | None:
            try:
                response = self._http.request(
                    method, f"/v1/{path}", json=body, params=query, headers=headers
                )
            except httpx.TransportError:
                return None
            return None if response.status_code == httpx.codes.SERVICE_UNAVAILABLE else response

        return wait_until(f"{method} /v1/{path} is answered", answered, pause_s=0.25)


def document_of(response: httpx.Response) -> Document:
    if not response.is_success:
        asked = f"{response.request.method} {response.request.url.path}"
        raise DrillError(f"{asked} answered {response.status_code}: {response.text[:300]}")
    document: Document = response.json()
    return document
