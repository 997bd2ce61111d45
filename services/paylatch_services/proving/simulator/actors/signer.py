"""A person with a device key, who answers requests, signs changes and closes cases truthfully."""

from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from typing import Final

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from paylatch_schemas import commands as c
from paylatch_schemas.signed_statements import Finding, SignedStatement, Verdict
from paylatch_services.proving.simulator.actors.office import OWNER, Actor, Office
from paylatch_services.proving.simulator.model import Intent, why_a_person_is_needed
from paylatch_services.proving.simulator.stage import MINUTE
from paylatch_streams.core.account import Account
from paylatch_streams.core.accounts.payees.changes import payee_statement
from paylatch_streams.core.accounts.payees.requests import request_statement
from paylatch_streams.core.cases.findings import finding_statement
from paylatch_streams.core.policy.approvals import approval_statement
from paylatch_streams.core.refusals import Refusal

_NAME: Final = "anna"
# Longer than any request is held up, so that the bank's record is final when it is read.
_LOOKS_AFTER_MS: Final = 30 * MINUTE


class Signer(Actor):
    weight = 12

    def __init__(self, office: Office) -> None:
        super().__init__(office)
        self._key = Ed25519PrivateKey.from_private_bytes(self.stage.random.randbytes(32))

    def set_up(self) -> Iterator[tuple[str, c.Command]]:
        public_key = b64encode(self._key.public_key().public_bytes_raw()).decode()
        yield OWNER, c.EnrolApprover(_NAME, _NAME, _NAME, "phone", public_key)

    def act(self) -> None:
        if (account := self.office.ledger.view(self.office.account)) is None:
            return
        for intent in self.office.model.boxes[account.id].intents.values():
            with suppress(Refusal):  # As when a gateway declines to issue a statement to sign.
                if intent.state == "waiting" and self.stage.chance(0.7):
                    self._answer(account, intent)
                elif intent.case and self._is_ripe(intent):
                    self._close_case(account, intent)
        for payee in self.office.box.payee_requests.unanswered:
            with suppress(Refusal):
                self._answer_request(account, payee)
        with suppress(Refusal):
            payee = self.stage.random.choice(self.office.payees)
            statement = payee_statement(account, payee, self.stage.now_ms)
            self.office.ask(OWNER, c.SignPayeeChange(payee, self._sign(statement)))

    def tidy_up(self) -> None:
        self.act()

    def _is_ripe(self, intent: Intent) -> bool:
        # A hidden key is left until it is forgotten, so that the ledger meets a late fence.
        since_ms = (intent.hidden_by_bank and intent.key_expires_ms) or intent.active_since_ms
        has_waited = self.stage.now_ms >= since_ms + _LOOKS_AFTER_MS
        box = self.office.model.boxes[intent.account]
        is_needed = why_a_person_is_needed(box, intent, self.stage.now_ms) is not None
        # A send would end the case, but the operator keeps the account suspended until it is ended.
        bars_closing = box.standing.state == "suspended" and intent.state == "ready"
        return has_waited and (is_needed or bars_closing)

    def _answer(self, account: Account, intent: Intent) -> None:
        verdict: Verdict = "approve" if self.stage.chance(0.9) else "reject"
        payment = account.payments[intent.id]
        statement = approval_statement(account, payment, verdict, self.stage.now_ms)
        self.office.ask(OWNER, c.AnswerApproval(intent.id, self._sign(statement)))

    def _answer_request(self, account: Account, payee: str) -> None:
        """At times the signature is so slow that the request has ended, or been replaced."""
        stage = self.stage
        verdict: Verdict = "approve" if stage.chance(0.75) else "reject"
        statement = request_statement(account, account.payee_requests[payee], verdict, stage.now_ms)
        answer = c.AnswerPayeeRequest(payee, self._sign(statement))
        delay_ms = stage.between(0, MINUTE) if stage.chance(0.3) else 0
        stage.after(delay_ms, self.office.ask, OWNER, answer)

    def _close_case(self, account: Account, intent: Intent) -> None:
        case = account.payments[intent.id].case
        if case is None:
            return
        paid = intent.at_bank("succeeded", "returned") if intent.state != "returned" else []
        finding: Finding = "paid" if paid else "not_paid"
        provider_ref = paid[0].provider_ref if paid else None
        statement = finding_statement(account, case.id, finding, provider_ref, self.stage.now_ms)
        self.office.ask(OWNER, c.CloseCase(case.id, self._sign(statement)))

    def _sign(self, statement: SignedStatement) -> c.Signed:
        text = statement.text
        return c.Signed(_NAME, text, b64encode(self._key.sign(text.encode())).decode())
