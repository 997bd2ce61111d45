"""One account, used only through the public HTTP API, with a note of all that it asked for."""

import time
from typing import Final, NamedTuple

import httpx

from paylatch_common.device_key import DeviceKey
from paylatch_schemas.money import format_amount
from paylatch_services.proving.drill.banks import LATE_COMMIT_S, Kind
from paylatch_services.proving.drill.caller import OWNER, Caller, Document, document_of
from paylatch_services.proving.drill.plan import APPROVAL_ABOVE_MINOR, BUYER, CAPPED, Intent
from paylatch_services.proving.drill.waiting import wait_until
from paylatch_services.sandbox.client import SandboxClient
from paylatch_streams.ledger.clock import wall_ms

# The agent whose payments are steered to a step. Unlike the others, it is paused at times.
STEERED: Final = "steered"
DESTINATION: Final = "NL02ABNA0123456789"
CURRENCY: Final = "EUR"
FUNDING: Final = "main"
PAYEE: Final = "nord"

_APPROVER: Final = "dana"


class Wait(NamedTuple):
    """From a proposal's first request to its answer, with every retry between."""

    asked_at: float
    seconds: float


class Customer(Caller):
    def __init__(
        self, kind: Kind, bank: SandboxClient, http: httpx.Client, operator_token: str
    ) -> None:
        super().__init__(http, operator_token)
        self.kind = kind
        self.bank = bank
        self.intents: list[Intent] = []
        self.acknowledged: dict[str, Wait] = {}
        self.signed_at_ms: dict[str, int] = {}
        self._key = DeviceKey.generate()

    def open_account(self, cap_minor: int) -> None:
        name = self.kind.name
        self.create_account(name, {"id": FUNDING, "rail": name, "source": name})
        self.call("PUT", f"payees/{PAYEE}", {"name": "Nord", "destinations": {name: DESTINATION}})
        device = {"name": "Dana", "device": "phone", "public_key": self._key.public_key}
        self.call("PUT", f"approvers/{_APPROVER}", device)
        policy = {
            "currency": CURRENCY,
            "per_payment": _amount(2 * APPROVAL_ABOVE_MINOR),
            "approval_above": _amount(APPROVAL_ABOVE_MINOR),
            "payees": [PAYEE],
        }
        for agent, cap in ((BUYER, {}), (STEERED, {}), (CAPPED, {"daily": _amount(cap_minor)})):
            self.create_agent(agent, {**policy, **cap})

    def propose(self, intent: Intent) -> Document:
        if intent.bank_fault is not None:
            self.bank.arm(intent.bank_fault, intent_id=intent.id, delay_s=LATE_COMMIT_S)
        self.intents.append(intent)
        asked_at = time.monotonic()
        payment = document_of(self.post_intent(intent))
        self.acknowledged[intent.id] = Wait(asked_at, time.monotonic() - asked_at)
        return payment

    def post_intent(self, intent: Intent) -> httpx.Response:
        body = {
            "intent_id": intent.id,
            "payee": PAYEE,
            "amount": _amount(intent.amount_minor),
            "currency": CURRENCY,
            "reference": intent.reference,
        }
        return self._request("POST", "payments", body, intent.agent)

    def status(self, intent: Intent, wait_s: float = 0) -> str:
        return str(self.call("GET", f"payments/{intent.id}", wait=wait_s)["status"])

    def approve(self, intent: Intent) -> None:
        asked = self.call("GET", f"payments/{intent.id}/statement", verdict="approve")
        self.signed_at_ms[intent.id] = wall_ms()
        self._submit_signed(f"payments/{intent.id}/approvals", asked["statement"])

    def sign_finding(self, case: str, intent_id: str) -> bool:
        """Does as a person would: looks at the bank's record. False if the finding is refused."""
        finding = {"finding": "not_paid"}
        if transfers := self.bank.transfers(intent_id):
            finding = {"finding": "paid", "provider_ref": transfers[0].provider_ref}

        def in_time() -> httpx.Response | None:
            answer = self._request("GET", f"cases/{case}/statement", None, OWNER, **finding)
            return None if answer.json().get("code") == "too_early" else answer

        asked = wait_until("no request can pay any more", in_time, pause_s=1)
        if asked.is_success:
            note = "Looked up in the bank's record."
            self._submit_signed(f"cases/{case}/findings", asked.json()["statement"], note=note)
        return asked.is_success

    def _submit_signed(self, path: str, statement: str, **more: str) -> None:
        signed = self._key.signed(_APPROVER, statement)
        response = self._request("POST", path, {**signed, **more}, OWNER)
        # A signed statement works once, so a retry conflicts if only the first answer was lost.
        if response.status_code != httpx.codes.CONFLICT:
            document_of(response)


def _amount(minor: int) -> str:
    return format_amount(minor, CURRENCY)
