"""Buys with the stock `x402` client. One process serves all agents, so they share its caps."""

import json
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Final

from paylatch_infra.files import write_private
from paylatch_infra.ports import LOOPBACK, free_port, is_listening
from paylatch_infra.supervisor import Program, Supervisor
from paylatch_services.proving.drill.buying.buyer import Call, Next, Said, Statement, Told
from paylatch_services.proving.drill.buying.market import Market
from paylatch_services.proving.drill.buying.plan import (
    MAX_AMOUNT_MINOR,
    PRICE_MINOR,
    Dialect,
    Fault,
    Plan,
    Want,
)
from paylatch_services.proving.drill.buying.relay import local_client

_PROCESS: Final = "stock-client"
_MODULE: Final = "paylatch_services.proving.drill.buying.stock_process"


class ThroughStock:
    name = "Stock client"
    # It has no ledger and no settler, and never asks a node.
    spared: tuple[Fault, ...] = (Fault.KILL_LEDGER, Fault.KILL_SETTLER, Fault.DEAD_NODE)
    dialects: tuple[Dialect, ...] = (Dialect.X402, Dialect.X402_V1)
    has_ids = False

    def __init__(
        self, folder: Path, cleanup: ExitStack, market: Market, plan: Plan, _origin: str
    ) -> None:
        self.wallets = market.new_wallets(plan)
        self._recipient, port = market.seller.pay_to, free_port()
        controls = {"recipient": self._recipient, "most_minor": MAX_AMOUNT_MINOR}
        accounts = {
            name: {**controls, "key": wallet.key, "cap_minor": plan.caps_minor.get(name)}
            for name, wallet in self.wallets.items()
        }
        settings = {"rpc_url": market.chain.rpc_url, "port": port, "accounts": accounts}
        write_private(path := folder / f"{_PROCESS}.json", json.dumps(settings))
        self._supervisor = cleanup.enter_context(Supervisor(folder / "logs"))
        argv = [sys.executable, "-m", _MODULE, str(path)]
        self._supervisor.start(Program(_PROCESS, argv, is_ready=lambda: is_listening(port)))
        self.wait_until_back()
        self._http = cleanup.enter_context(local_client(f"http://{LOOPBACK}:{port}"))
        # The agents keep the sellers' receipts, so these outlive a kill.
        self._receipts: dict[str, tuple[str, Said]] = {}

    def path_of(self, want: Want) -> str:
        """It cannot pay pympp's seller, so it gets the same goods from the x402 seller."""
        return "/v1/weather" if want.dialect is Dialect.X402_V1 else "/weather"

    def buy(self, want: Want, call: Call) -> Told:
        asked = {"url": call.url, "headers": call.headers}
        answer = self._http.post(f"/{want.account}", json=asked, timeout=call.timeout_s)
        got = answer.raise_for_status().json()
        if got.get("refusal"):
            return Told(Next.STOP, got["refusal"])
        if "error" in got:
            return Told(Next.REPEAT, got["error"])
        is_delivered = got["status"] == 200
        if got["paid"]:
            said = Said("settled", PRICE_MINOR, self._recipient, is_delivered=is_delivered)
            self._receipts[call.id] = (want.account, said)
        if is_delivered:
            return Told(Next.STOP, "delivered", got["body"].encode())
        return Told(Next.REPEAT, str(got["status"]))

    def prepare_death(self, _want: Want) -> Callable[[], bool]:
        was_killed = self._supervisor.hold(_PROCESS, kill=True) < 0
        self._supervisor.release(_PROCESS)
        return lambda: was_killed

    def wait_until_back(self) -> None:
        self._supervisor.wait_until_ready()

    def statement(self) -> Statement:
        spent_minor = Counter[str]()
        for account, said in self._receipts.values():
            spent_minor[account] += said.amount_minor
        return Statement({call: said for call, (_, said) in self._receipts.items()}, spent_minor)
