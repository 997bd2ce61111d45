"""Ordinary httpx code, with its own retries, that pays for what it gets.

Start `paylatch dev --chain`, and create an agent whose policy lists the sample seller's origin.
Then, with the gateway's address in PAYLATCH_URL and the agent's token in PAYLATCH_TOKEN:

    python examples/httpx_buyer.py SELLER_URL

It buys the weather twice, and pays twice, however many tries that takes. It asks for today's
forecast twice as well, but under a name, so it pays for that once, however often it is run today.
"""

import os
import sys
import time
from datetime import UTC, datetime
from decimal import Decimal

import httpx

from paylatch import PurchaseDenied, PurchaseRefused, PurchaseWaiting, Transport

TRIES = 10


def get(client: httpx.Client, path: str, headers: dict[str, str] | None = None) -> None:
    """A retry loop like any other. Through the transport it cannot buy twice."""
    for _ in range(TRIES):
        try:
            response = client.get(path, headers=headers).raise_for_status()
        except (PurchaseDenied, PurchaseRefused, PurchaseWaiting) as error:
            sys.exit(str(error))  # Trying again at once would be safe, but would not help.
        except httpx.HTTPError as error:
            print(f"Trying again: {error}", file=sys.stderr)
            time.sleep(0.5)
        else:
            payment = response.extensions["paylatch_payment"]
            print(path, response.json()["serial"], payment.amount, payment.currency)
            return
    sys.exit(f"{path} did not come.")


def main(seller_url: str) -> None:
    gateway, token = os.environ["PAYLATCH_URL"], os.environ["PAYLATCH_TOKEN"]
    paying = Transport(gateway, token, max_amount=Decimal("0.05"))
    with httpx.Client(base_url=seller_url, transport=paying) as client:
        for _ in range(2):
            get(client, "/weather")
        today = datetime.now(UTC).date()
        for _ in range(2):
            get(client, f"/weather?day={today}", {"Idempotency-Key": f"forecast-{today}"})


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
