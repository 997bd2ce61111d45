"""A platform onboards a customer, who approves a payment in the platform's own app, and leaves.

    paylatch dev --data DIR                            # leave it running
    python examples/platform_onboarding.py --data DIR

One program plays every part here. In real life each token stays with its own service, and Maria's
key is on her device or in a key service, where no agent can reach it.
"""

import argparse
import json
import secrets
import sys
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from paylatch import Client, DeviceKey, Intent, PaylatchError, Policy

POLICY: Policy = {
    "currency": "EUR",
    "per_payment": Decimal(500),
    "approval_above": Decimal(100),
    "payees": ["hotel"],
}


class Customer(NamedTuple):
    """What the platform keeps, as secrets."""

    owner_token: str
    agent_token: str
    approver_token: str


def onboard(operator: Client, account: str, public_key: str) -> Customer:
    opened = operator.create_account(account, funding={"sandbox": account}, timezone="Europe/Oslo")
    # Store this token before you use it. Until then, a repeat of the call gives another.
    with operator.with_token(opened.token) as owner:
        owner.add_payee("hotel", name="Hotel Nord", destinations={"sandbox": "NO9386011117947"})
        owner.enrol_approver("maria", name="Maria Berg", device="phone", public_key=public_key)
        agent = owner.create_agent("booker", POLICY)
        app = owner.issue_token("app", role="approver")
    return Customer(opened.token, agent.token, app.token)


def show_what_waits(app: Client) -> dict[str, str]:
    """The app's page. It keeps each statement's text, so that Maria signs only what she saw."""
    shown = {}
    for payment in app.waiting_payments():
        review = app.review_payment(payment.intent_id)
        terms, request = review.statement, review.request
        print(f"Pay {terms.amount} {terms.currency} to {request.payee_name}, {terms.destination}?")
        for reason in request.reasons:
            print(f"  You are asked because: {reason.detail}")
        print(f"  The agent says, and nobody has checked: {payment.description!r}")
        shown[payment.intent_id] = terms.text
    return shown


def play(operator: Client) -> None:
    account, marias_key = f"customer-{secrets.token_hex(4)}", DeviceKey.generate()
    customer = onboard(operator, account, marias_key.public_key)
    print(f"Opened {account}")

    with (
        operator.with_token(customer.agent_token) as agent,
        operator.with_token(customer.approver_token) as app,
    ):
        for intent_id, amount, room in (("stay", 240, "Two nights"), ("suite", 480, "The suite")):
            booking = Intent(
                intent_id,
                payee="hotel",
                amount=Decimal(amount),
                currency="EUR",
                reference=intent_id,
                description=room,
            )
            agent.propose(booking)

        shown = show_what_waits(app)
        app.approve(shown["stay"], approver="maria", key=marias_key)
        app.reject(shown["suite"], approver="maria", key=marias_key, note="A room will do.")

        for intent_id in ("stay", "suite"):
            payment = agent.wait(intent_id)
            print(f"{intent_id}: {payment.status}. {payment.rejection_note or ''}".rstrip())

    print(f"The customer leaves, and the account is {operator.close_account(account).state}.")
    with operator.with_token(operator.issue_auditor_token(account, "records").token) as auditor:
        settled = [payment.intent_id for payment in auditor.payments(status="settled")]
        print(f"An auditor still reads what was paid: {', '.join(settled)}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Onboards a customer, who approves a payment.")
    parser.add_argument("--data", type=Path, default=Path(".paylatch"), metavar="DIR")
    data = parser.parse_args().data
    try:
        stack = json.loads((data / "dev.json").read_text())
        with Client(stack["url"], stack["operator_token"]) as operator:
            play(operator)
    except FileNotFoundError:
        sys.exit(f"There is no {data / 'dev.json'}. Is `paylatch dev --data {data}` running?")
    except PaylatchError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
