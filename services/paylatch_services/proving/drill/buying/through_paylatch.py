"""Buys with `POST /v1/fetch`, on a stack whose roles and node can be made to die."""

import base64
import json
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Final

from paylatch_common.audit import BadJournal, verify
from paylatch_common.books.reading import read_books
from paylatch_schemas.identifiers import shard_of_account
from paylatch_schemas.money import format_amount, parse_amount
from paylatch_services.proving.drill.buying.buyer import Call, Next, Said, Statement, Told
from paylatch_services.proving.drill.buying.judge import IN_FLIGHT, PAID_NOT_DELIVERED
from paylatch_services.proving.drill.buying.market import Market
from paylatch_services.proving.drill.buying.node_proxy import NodeProxy
from paylatch_services.proving.drill.buying.plan import (
    AGENTS,
    MAX_AMOUNT_MINOR,
    SIGNATURE_LIFE_S,
    Dialect,
    Fault,
    Plan,
    Want,
    agent_name,
)
from paylatch_services.proving.drill.buying.relay import local_client
from paylatch_services.proving.drill.buying.stage import RAIL, BuyingStage
from paylatch_services.proving.drill.caller import Caller, Document
from paylatch_services.proving.drill.waiting import DrillError, wait_until

CURRENCY: Final = "USDC"

_FUNDING: Final = "wallet"
_OUTAGE_S: Final = SIGNATURE_LIFE_S + 2  # So that signatures expire while nobody can look.
_PATHS: Final = {
    Dialect.X402: "/weather",
    Dialect.X402_V1: "/v1/weather",
    Dialect.MPP: "/mpp/weather",
    Dialect.MPPX: "/mpp/weather",
}


class ThroughPaylatch:
    name = "Paylatch"
    spared: tuple[Fault, ...] = ()
    dialects = tuple(Dialect)
    has_ids = True

    def __init__(
        self, folder: Path, cleanup: ExitStack, market: Market, plan: Plan, origin: str
    ) -> None:
        self.wallets = market.new_wallets(plan)
        self._node = NodeProxy(market.chain.rpc_url, plan.seed)
        cleanup.enter_context(self._node.running())
        rail = market.chain.rail_settings(self.wallets)
        rail |= {"rpc_url": self._node.url, "signature_life_s": SIGNATURE_LIFE_S}
        rail["inquire_after_s"] = 1  # So that it looks while a payment is about to be undone.
        self._stage = BuyingStage(folder, cleanup, rail)
        stack = self._stage.stack
        self._http = cleanup.enter_context(local_client(stack.url))
        self._accounts = {name: Caller(self._http, stack.operator_token) for name in plan.accounts}
        policy = {
            "currency": CURRENCY,
            "per_payment": format_amount(MAX_AMOUNT_MINOR, CURRENCY),
            "origins": [{"origin": origin, "recipient": market.seller.pay_to}],
        }
        for name, account in self._accounts.items():
            account.create_account(name, {"id": _FUNDING, "rail": RAIL, "source": name})
            for number in range(AGENTS):
                account.create_agent(agent_name(number), policy)
            if cap_minor := plan.caps_minor.get(name):
                cap = {"currency": CURRENCY, "daily": format_amount(cap_minor, CURRENCY)}
                account.call("PUT", "account/caps", {"caps": [cap]})

    def path_of(self, want: Want) -> str:
        return _PATHS[want.dialect]

    def buy(self, want: Want, call: Call) -> Told:
        body = {
            "intent_id": call.id,
            "url": call.url,
            "headers": call.headers,
            "max_amount": format_amount(MAX_AMOUNT_MINOR, CURRENCY),
            "currency": CURRENCY,
        }
        token = {"Authorization": f"Bearer {self._accounts[want.account].tokens[want.agent]}"}
        answer = self._http.post("/v1/fetch", json=body, headers=token, timeout=call.timeout_s)
        if answer.is_success:
            return _told(**answer.json())
        may_retry = answer.status_code in (429, 502, 503)
        return Told(Next.REPEAT if may_retry else Next.STOP, answer.json()["code"])

    def prepare_death(self, want: Want) -> Callable[[], bool]:
        held = ExitStack()
        if want.fault is Fault.DEAD_NODE:
            held.enter_context(self._node.dead())
            return partial(self._sit_out_outage, held, self._node.refused)
        role = str(want.fault).removeprefix("kill:")
        if want.dies_when_paid:
            return partial(self._is_replaced, role, self._stage.kill(role))
        cluster = self._stage.cluster
        writer = cluster.name(f"ledger-{shard_of_account(want.account, cluster.shards)}")
        commit = held.enter_context(self._stage.proxy.holding(writer))

        def kill_within_a_commit() -> bool:
            with held:
                commit.wait_until_caught()
                pid = self._stage.kill(role)
            return self._is_replaced(role, pid)

        return kill_within_a_commit

    def wait_until_back(self) -> None:
        self._stage.stack.wait_until_ready()

    def statement(self) -> Statement:
        accounts = self._accounts.values()

        def have_ended() -> bool:
            return not any(a.items("payments", status=s) for a in accounts for s in IN_FLIGHT)

        with suppress(DrillError):  # What does not end is for the judge to name.
            wait_until("every payment has ended", have_ended, pause_s=0.5)
        exports = {name: account.export() for name, account in self._accounts.items()}
        flaws = {name: _flaw_in(export) for name, export in exports.items()}
        return Statement(
            payments={it["intent_id"]: _said(it) for a in accounts for it in a.items("payments")},
            spent_minor={
                name: _booked_minor(it) for name, it in exports.items() if not flaws[name]
            },
            cases=[case for export in exports.values() for case in _cases_in(export)],
            flaws=[f"{name}: {flaw}" for name, flaw in flaws.items() if flaw],
        )

    def _sit_out_outage(self, outage: ExitStack, refused_before: int) -> bool:
        with outage:
            time.sleep(_OUTAGE_S)
        return self._node.refused > refused_before

    def _is_replaced(self, role: str, pid: int) -> bool:
        self._stage.wait_until_replaced(role, pid)
        return True


def _told(payment: Document | None, response: Document | None) -> Told:
    """Goes by `status` and `retry`, as the manual tells an agent to."""
    if payment is None:
        return Told(Next.STOP, "no payment was asked for")
    status = payment["status"]
    if response is not None and response["status"] == 200:
        return Told(Next.STOP, "delivered", base64.b64decode(response["body_base64"]))
    if status == "settled":
        return Told(Next.STOP, PAID_NOT_DELIVERED)
    if status in ("denied", "awaiting_approval"):
        return Told(Next.STOP, payment["reason"])
    return Told({"same_id": Next.REPEAT, "new_id": Next.NEW_ID}[payment["retry"]], status)


def _said(payment: Document) -> Said:
    return Said(
        status=payment["status"],
        amount_minor=parse_amount(payment["amount"], CURRENCY),
        recipient=payment["purchase"]["recipient"],
        reference=payment["provider_ref"] or "",
        is_delivered=bool(payment["purchase"]["delivered"]),
    )


def _flaw_in(export: list[bytes]) -> str | None:
    try:
        verify(export)
    except BadJournal as bad:
        return str(bad)
    return None


def _booked_minor(export: list[bytes]) -> int:
    balances = (each.balances for each in read_books(export).trial_balance())
    return -sum(each.get(f"funding:{_FUNDING}", 0) for each in balances)


def _cases_in(export: list[bytes]) -> list[str]:
    """Also those that have closed by themselves, since a person was called all the same."""
    events = (event for line in export for event in json.loads(line)["events"])
    return [f"{it['case']} ({it['cause']})" for it in events if it["type"] == "case_opened"]
