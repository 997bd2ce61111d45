"""Plays an office agent's week of purchases. A few seconds stand for its days.

    paylatch dev --data DIR                          # leave it running
    python examples/week_of_purchases.py --data DIR

The agent uses only the `paylatch` client. What the operator, the owner and the bank do is plain
HTTP here. In real life Maria reads and signs in the console, or with the command line, and her key
is nowhere near the agent.
"""

import argparse
import base64
import json
import secrets
import sys
import time
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import httpx
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from paylatch import Client, Intent, PaylatchError, Payment

Json = dict[str, Any]

PAYEES = {"nord": "Nord Logistics", "cabs": "City Cabs", "deli": "Corner Deli"}
POLICY: Json = {
    "currency": "EUR",
    "per_payment": "500.00",
    "daily": "1000.00",
    "approval_above": "300.00",
    "payees": list(PAYEES),
    "may_request_payees": True,
}
UNTIL_FRIDAY = timedelta(seconds=5)


def euros(intent_id: str, payee: str, amount: str, **more: Any) -> Intent:
    return Intent(intent_id, payee=payee, amount=Decimal(amount), currency="EUR", **more)


def tell(payment: Payment) -> None:
    why = payment.reason or (payment.waits_for and f"waits for {payment.waits_for}")
    outcome = f"{payment.status} ({why})" if why else payment.status
    print(f"  {payment.intent_id}: {payment.amount} {payment.currency}, {outcome}", flush=True)


def monday(agent: Client, maria: "Person") -> None:
    print("Monday: a new supplier.")
    paper = euros("paper", "papyrus", "80.00", reference="P-17", metadata={"team": "office"})
    tell(agent.pay(paper))
    request = agent.request_payee("papyrus", name="Papyrus BV", destinations={"sandbox": "papyrus"})
    print(f"  The agent asks for {request.name}: {request.status}")
    maria.approve(f"/v1/payee-requests/{request.id}")
    print(f"  Maria checks its address, and signs: {agent.get_payee_request(request.id).status}")
    tell(agent.pay(paper))  # The denial is final for its ID, so `pay` goes on to the next.


def tuesday(agent: Client, maria: "Person", friday: datetime) -> Payment:
    print("Tuesday: a part of an invoice now, and the rest when it is due on Friday.")
    invoice = {"reference": "N-204", "invoice_total": Decimal(400), "metadata": {"team": "depot"}}
    tell(agent.pay(euros("freight-deposit", "nord", "150.00", **invoice)))
    rest = agent.propose(euros("freight-rest", "nord", "250.00", execute_at=friday, **invoice))
    tell(rest)
    maria.approve(f"/v1/payments/{rest.intent_id}")
    print(
        f"  Together they are above 300.00, so Maria signs today. It is due at {rest.execute_at}."
    )
    tell(agent.get(rest.intent_id))
    return rest


def wednesday(agent: Client) -> None:
    print("Wednesday: a ride is quoted at 40.00, and its fare ends lower.")
    ride = agent.pay(euros("ride", "cabs", "40.00", capture="manual", metadata={"team": "office"}))
    tell(ride)
    tell(agent.capture(ride.intent_id, Decimal("31.40")))


def thursday(agent: Client) -> None:
    print("Thursday: a sub-agent gets 60.00 for lunches, and runs out.")
    tonight = datetime.now(UTC) + timedelta(hours=1)
    budget = agent.delegate("lunches", total=Decimal(60), expires_at=tonight, payees=["deli"])
    with agent.with_token(budget.token) as caterer:
        for number, price in enumerate(("24.00", "27.50", "19.00"), start=1):
            tell(caterer.pay(euros(f"lunch-{number}", "deli", price, reference=f"D-{number}")))
    print(f"  It has {agent.get_delegation(budget.id).remaining} left. The agent takes that back.")
    agent.revoke_delegation(budget.id)


def play_week(agent: Client, maria: "Person") -> None:
    monday(agent, maria)
    friday = datetime.now(UTC).replace(microsecond=0) + UNTIL_FRIDAY
    rest = tuesday(agent, maria, friday)
    wednesday(agent)
    thursday(agent)
    time.sleep(max(0, (friday - datetime.now(UTC)).total_seconds()))
    print("Friday: the rest of the invoice goes out, and nobody has to remember it.")
    tell(agent.wait(rest.intent_id))
    office = agent.payments(status="settled", metadata={"team": "office"})
    print(f"  The office team has spent {sum(each.amount for each in office)} EUR this week.")


class Person:
    """An approver with a device key, who approves whatever she is shown."""

    def __init__(self, owner: httpx.Client, name: str) -> None:
        self._owner, self._name, self._key = owner, name, Ed25519PrivateKey.generate()
        public_key = base64.b64encode(self._key.public_key().public_bytes_raw()).decode()
        device = {"person": name, "name": name, "device": "laptop", "public_key": public_key}
        answer(owner.put(f"/v1/approvers/{name}", json=device))

    def approve(self, path: str) -> None:
        asked = answer(self._owner.get(f"{path}/statement", params={"verdict": "approve"}))
        signature = base64.b64encode(self._key.sign(asked["statement"].encode())).decode()
        signed = {"approver": self._name, "statement": asked["statement"], "signature": signature}
        answer(self._owner.post(f"{path}/approvals", json=signed))


def answer(response: httpx.Response) -> Json:
    if response.is_error:
        sys.exit(f"{response.request.url.path} was refused: {response.text}")
    return dict(response.json())


def connect(url: str, token: str) -> httpx.Client:
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False)


def open_account(operator: httpx.Client, account: str) -> str:
    """Returns the owner's token."""
    funding = [{"id": "main", "rail": "sandbox", "source": account}]
    opening = {"id": account, "timezone": "Europe/Amsterdam", "funding": funding}
    return str(answer(operator.post("/v1/accounts", json=opening))["token"])


def hire_agent(owner: httpx.Client) -> str:
    """Returns the agent's token."""
    for payee, name in PAYEES.items():
        saved = {"name": name, "destinations": {"sandbox": payee}}
        answer(owner.put(f"/v1/payees/{payee}", json=saved))
    return str(answer(owner.post("/v1/agents", json={"id": "office", "policy": POLICY}))["token"])


def print_bank_record(bank: httpx.Client, account: str) -> None:
    print("The bank's own record:")
    transfers = answer(bank.get("/control/transfers"))["items"]
    for paid in (each for each in transfers if each["source"] == account):
        at = datetime.fromtimestamp(paid["paid_at_ms"] / 1000, UTC)
        amount = Decimal(paid["amount_minor"]).scaleb(-2)
        print(f"  {at:%H:%M:%S}  {amount:>6} EUR  to {paid['destination']:<8} {paid['intent_id']}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Plays a week of purchases.")
    parser.add_argument(
        "--data", type=Path, default=".paylatch", help="the folder of `paylatch dev`"
    )
    data, account = parser.parse_args().data, f"week-{secrets.token_hex(4)}"
    try:
        dev = json.loads((data / "dev.json").read_text())
        if "bank_url" not in dev:
            sys.exit("This needs the sandbox bank, so start `paylatch dev` without --rails.")
        with connect(dev["url"], dev["operator_token"]) as operator:
            owner_token = open_account(operator, account)
        print(f"Account {account} is open.")
        with (
            connect(dev["url"], owner_token) as owner,
            Client(dev["url"], hire_agent(owner)) as agent,
        ):
            play_week(agent, Person(owner, "maria"))
        with connect(dev["bank_url"], (data / "bank.secret").read_text().strip()) as bank:
            print_bank_record(bank, account)
    except (OSError, httpx.TransportError) as error:
        sys.exit(f"{error}\nIs `paylatch dev --data {data}` running?")
    except PaylatchError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
