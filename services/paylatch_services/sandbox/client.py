"""Reads the test bank's own record, and tells it how to misbehave."""

import httpx
import msgspec

from paylatch_common.closeable import Closeable
from paylatch_services.sandbox.books import Transfer
from paylatch_services.sandbox.errors import SandboxError
from paylatch_services.sandbox.faults import Arming, Fault


class SandboxClient(Closeable):
    def __init__(self, url: str, secret: str) -> None:
        self.url = url
        self.secret = secret
        self._http = httpx.Client(
            base_url=url, headers={"Authorization": f"Bearer {secret}"}, timeout=10, trust_env=False
        )

    def close(self) -> None:
        self._http.close()

    def transfers(self, intent_id: str | None = None) -> list[Transfer]:
        """Every time that money left, oldest first."""
        items = self._call("GET", "transfers", intent_id=intent_id).json()["items"]
        return msgspec.convert(items, list[Transfer])

    def statement(self, source: str) -> bytes:
        """The same record for one funding source, as a camt.053.001.08."""
        return _checked(self._http.get("/statement", params={"source": source})).content

    def sends_seen(self, intent_id: str | None = None) -> int:
        """How many send requests have arrived since the bank started, whatever became of them."""
        return int(self._call("GET", "sends", intent_id=intent_id).json()["count"])

    def arm(
        self,
        fault: Fault | str,
        *,
        count: int = 1,
        intent_id: str | None = None,
        delay_s: float = 1.0,
    ) -> None:
        """Applies a fault to the next `count` sends, of one intent or of any."""
        self._call("POST", "faults", Arming(Fault(fault), count, intent_id, round(delay_s * 1000)))

    def faults_applied(self) -> list[tuple[str, Fault]]:
        """Each armed fault that has hit a send, with the send's intent ID."""
        return msgspec.convert(self._call("GET", "faults").json()["items"], list[tuple[str, Fault]])

    def start_outage(self, duration_s: float) -> None:
        self._call("POST", "outage", {"duration_ms": round(duration_s * 1000)})

    def refused_in_outages(self) -> int:
        """How many sends, inquiries and cancels have met an outage since the bank started."""
        return int(self._call("GET", "outage").json()["count"])

    def clear_faults(self) -> None:
        """Disarms every fault and ends an outage."""
        self._call("DELETE", "faults")

    def forget_keys(self) -> None:
        self._call("POST", "forget-keys")

    def complete(self, key: str, *, paid: bool = True) -> None:
        """Ends a pending payment now."""
        self._call("POST", f"payments/{key}/{'complete' if paid else 'decline'}")

    def return_payment(self, key: str) -> None:
        self._call("POST", f"payments/{key}/return")

    def _call(
        self, method: str, path: str, body: object = None, *, intent_id: str | None = None
    ) -> httpx.Response:
        response = self._http.request(
            method,
            f"/control/{path}",
            params=None if intent_id is None else {"intent_id": intent_id},
            content=None if body is None else msgspec.json.encode(body),
        )
        return _checked(response)


def _checked(response: httpx.Response) -> httpx.Response:
    if not response.is_success:
        raise SandboxError(f"The sandbox bank answered {response.status_code}: {response.text}")
    return response
