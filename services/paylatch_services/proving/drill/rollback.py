"""Kafka is put back to an older copy, while every role keeps running."""

import shutil
import time
from typing import Final

from paylatch_services.proving.drill.caller import OPERATOR
from paylatch_services.proving.drill.customer import STEERED, Customer
from paylatch_services.proving.drill.scene import Outcome, Scene
from paylatch_services.proving.drill.waiting import DrillError, wait_until

ROLLBACK: Final = "rollback"


def roll_back(scene: Scene) -> Outcome:
    """In the copy, a payment on each bank is about to be sent. Its withdrawal is lost."""
    stage, first = scene.stage, scene.customers[0]
    copy = stage.folder / "older-kafka"
    stage.stack.stop_role("settler")
    intents = scene.propose_on_each_bank()
    with stage.without_kafka() as data:
        shutil.copytree(data, copy)

    def withdraw(customer: Customer) -> None:
        """It is refused while the ledger checks its journal, or asks the rail."""
        path = f"payments/{intents[customer].id}/cancel"
        wait_until("the payment is withdrawn", lambda: customer.succeeds("POST", path), 0.25)

    scene.on_each_bank(withdraw)
    stage.stack.start_role("settler")
    scene.recovery(time.monotonic())

    with stage.without_kafka() as data:
        shutil.rmtree(data)
        copy.rename(data)
    lost_at = time.monotonic()
    wait_until(
        "every account is held",
        lambda: len(first.call("GET", "accounts/held", who=OPERATOR)["items"]) == len(intents),
        pause_s=0.25,
    )
    held_s = time.monotonic() - lost_at

    def put_right(customer: Customer) -> None:
        withdraw(customer)
        customer.call("POST", f"accounts/{customer.kind.name}/release", who=OPERATOR)
        customer.call("POST", f"agents/{STEERED}/resume")

    scene.on_each_bank(put_right)
    recovery = scene.recovery(lost_at)
    if any(customer.bank.sends_seen(intent.id) for customer, intent in intents.items()):
        raise DrillError("A withdrawn payment was sent from the older journal.")
    return Outcome(f"all held after {held_s:.0f} s, and nothing withdrawn was sent", recovery)
