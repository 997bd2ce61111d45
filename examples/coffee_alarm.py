"""Buys a coffee at ten every day, under a standing mandate.

    paylatch dev --data DIR                              # leave it running
    python examples/coffee_alarm.py --data DIR --now     # one coffee, within seconds

The agent remembers nothing. Paylatch tells it when a run is open, and the run gives the intent its
ID, so a crash, a lost reply or a second copy of the agent cannot buy a second coffee.
"""

import argparse
import json
import secrets
import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import httpx

Json = dict[str, Any]

POLICY: Json = {"currency": "EUR", "per_payment": "10.00", "payees": ["cafe"], "require_run": True}
MANDATE: Json = {
    "agent": "barista",
    "purpose": "A flat white at ten, every day",
    "payees": ["cafe"],
    "currency": "EUR",
    "per_run": "6.00",
    "total": "150.00",
    "expected_amount": "4.20",
    "tolerance_percent": 10,
}
EVERY_DAY_AT_TEN: Json = {"schedule": {"cron": "0 10 * * *", "timezone": "Europe/Amsterdam"}}


def pretend_cafe() -> str | None:
    """Today's price, or None if the cafe has sold out."""
    return "4.20" if datetime.now(UTC).weekday() < 5 else "4.50"


def buy_coffee(agent: httpx.Client, todays_price: Callable[[], str | None]) -> list[Json]:
    """The whole agent: returns the payment of each open run. Safe to call at any time."""
    payments = []
    for run in answer(agent.get("/v1/runs"))["items"]:
        intent_id = f"coffee-{run['id']}"
        earlier = agent.get(f"/v1/payments/{intent_id}")
        if earlier.status_code != 404:
            payments.append(answer(earlier))
        elif (price := todays_price()) is not None:
            intent = {
                "intent_id": intent_id,
                "run": run["id"],
                "payee": "cafe",
                "amount": price,
                "currency": "EUR",
                "reference": f"order-{run['id']}",
            }
            payments.append(answer(agent.post("/v1/payments", json=intent)))
    return payments


def poll(agent: httpx.Client, todays_price: Callable[[], str | None]) -> list[Json]:
    """A request without an answer needs no repair: the next poll finds out what became of it."""
    try:
        return buy_coffee(agent, todays_price)
    except httpx.TransportError as error:
        print(f"No answer from Paylatch ({error}). Trying again.", file=sys.stderr)
        return []


def answer(response: httpx.Response) -> Json:
    if response.status_code in (429, 503):
        raise httpx.TransportError(f"HTTP {response.status_code}")
    if response.is_error:
        sys.exit(f"Paylatch refused {response.request.url.path}: {response.text}")
    return dict(response.json())


def connect(url: str, token: str) -> httpx.Client:
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False)


def set_up(url: str, operator_token: str, *, now: bool) -> str:
    """What the operator and the owner do, once. Returns the agent's token."""
    account = f"coffee-{secrets.token_hex(4)}"
    funding = [{"id": "main", "rail": "sandbox", "source": account}]
    opening = {"id": account, "timezone": "Europe/Amsterdam", "funding": funding}
    with connect(url, operator_token) as operator:
        owner_token = answer(operator.post("/v1/accounts", json=opening))["token"]

    with connect(url, owner_token) as owner:
        cafe = {"name": "Corner Cafe", "destinations": {"sandbox": "corner-cafe"}}
        answer(owner.put("/v1/payees/cafe", json=cafe))
        agent = answer(owner.post("/v1/agents", json={"id": "barista", "policy": POLICY}))
        trigger = {"at": from_now(seconds=2)} if now else EVERY_DAY_AT_TEN
        terms = {**MANDATE, **trigger, "valid_until": from_now(days=30)}
        mandate = answer(owner.put("/v1/mandates/coffee", json=terms))
    print(f"Account {account}: the first run is due {mandate['next_run_at'] or 'now'}.")
    return str(agent["token"])


def from_now(**duration: int) -> str:
    return (datetime.now(UTC) + timedelta(**duration)).isoformat(timespec="seconds")


def main() -> None:
    parser = argparse.ArgumentParser(description="Buys a coffee at ten every day.")
    parser.add_argument(
        "--data", type=Path, default=".paylatch", help="the folder of `paylatch dev`"
    )
    parser.add_argument("--now", action="store_true", help="buy one within seconds, then exit")
    options = parser.parse_args()
    try:
        dev = json.loads((options.data / "dev.json").read_text())
        token = set_up(dev["url"], dev["operator_token"], now=options.now)
    except (OSError, httpx.TransportError) as error:
        sys.exit(f"{error}\nIs `paylatch dev --data {options.data}` running?")

    told = set()
    with connect(dev["url"], token) as agent:
        while True:
            for payment in poll(agent, pretend_cafe):
                if options.now:
                    path = f"/v1/payments/{payment['intent_id']}"
                    payment = answer(agent.get(path, params={"wait": 30}))
                news = "{intent_id}: {amount} {currency}, {status}. {next_step}".format(**payment)
                if news not in told:
                    told.add(news)
                    print(news, flush=True)
                if options.now:
                    sys.exit(0 if payment["status"] == "settled" else 1)
            time.sleep(0.5)


if __name__ == "__main__":
    main()
