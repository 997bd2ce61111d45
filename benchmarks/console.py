"""What each page of the console costs in a long-lived account, against a young one."""

import os
import pkgutil
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from importlib import import_module
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Annotated, Final, NamedTuple

import httpx
import typer

from benchmarks.console_history import RETURNED, WAITING, AccountHistory, intent_id
from paylatch_infra.errors import StackError
from paylatch_schemas.identifiers import shard_of_account
from paylatch_schemas.minting import new_token
from paylatch_schemas.record import canonical
from paylatch_services.commands.dev_stack import DevStack
from paylatch_services.commands.local_stack import as_user
from paylatch_services.console import pages
from paylatch_streams.kafka.cluster import Cluster
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.ledger.clock import wall_ms
from paylatch_streams.settings import Settings

SMALL, TARGET = 1_000, 2.0
TIMEOUT_S: Final = 1800
# The export is the whole history by definition, and an invitation works once.
NOT_PAGES: Final = (
    "/audit/export",
    "/payments-export",
    "/join/{code}",
    "/start/{code}",
)


class Probe(NamedTuple):
    name: str
    path: str
    rows: list[str] | None = None  # The payments that it must list first, or [] for none at all.


class Visitor:
    """The owner of an account with so many payments."""

    def __init__(self, stack: DevStack, payments: int) -> None:
        self.payments, self.account = payments, f"acme-{payments}"
        self.token = new_token(self.account)
        origin = stack.url.replace("127.0.0.1", "localhost")
        headers = {"Authorization": f"Bearer {self.token}"}
        self._api = httpx.Client(base_url=stack.url, headers=headers, timeout=60, trust_env=False)
        self._browser = httpx.Client(
            base_url=f"{origin}/console", follow_redirects=True, timeout=60, trust_env=False
        )

    def sign_in(self) -> None:
        """Waits until the gateway and the notary have read the whole journal."""
        deadline = time.monotonic() + TIMEOUT_S
        while not self._api.get(f"/v1/payments/{intent_id(self.payments - 1)}/receipt").is_success:
            if time.monotonic() > deadline:
                raise TimeoutError(f"the stack has not caught up with {self.account}")
            time.sleep(1)
        invited = self._api.put("/v1/people/maria", json={"name": "Maria", "role": "owner"})
        link = invited.raise_for_status().json()["link"]
        form = re.findall(r'name="(csrf|secret)" value="(.+?)"', self._browser.get(link).text)
        self._browser.post(link, data=dict(form)).raise_for_status()

    def probes(self) -> list[Probe]:
        return [*self._routes(), *self._searches()]

    def _routes(self) -> Iterator[Probe]:
        samples = {
            "agents": "agent-0",
            "approvals-payee": "payee-0",
            "approvals": intent_id(self.payments - 1),
            "cases": self._api.get("/v1/cases").json()["items"][0]["id"],
            "payees": "payee-0",
            "payments": intent_id(self.payments // 2),
            "people": "maria",
        }
        for module in pkgutil.iter_modules(pages.__path__):
            for route in import_module(f"{pages.__name__}.{module.name}").router.routes:
                if "GET" in route.methods and route.path not in NOT_PAGES:
                    sample = samples.get(route.path.split("/")[1], "none")
                    yield Probe(route.path, re.sub(r"\{.*?\}", sample, route.path))

    def _searches(self) -> Iterator[Probe]:
        last, middle = self.payments - 1, self.payments // 2
        day = datetime.now(UTC).date() - timedelta(days=45)
        page = self._api.get("/v1/payments", params={"until": f"{day}T00:00:00Z", "limit": 1})
        deep = int(page.json()["items"][0]["intent_id"][4:])
        for name, query, numbers in (
            ("newest", "", [last, last - 1]),
            ("a deep page", f"cursor={page.json()['next']}", [deep - 1, deep - 2]),
            ("a common status", "status=settled", [last - WAITING]),
            ("a rare, old status", "status=returned", [*reversed(range(RETURNED))]),
            ("an agent", "agent=agent-4", [last, last - 5]),
            ("a payee", "payee=payee-19", [last, last - 20]),
            ("an agent and a payee that never met", "agent=agent-1&payee=payee-2", []),
            ("an agent that was never denied", "agent=agent-1&status=denied", []),
            ("all three, one old match", "agent=agent-1&payee=payee-1&status=returned", [1]),
            ("ten days", f"from={day - timedelta(days=9)}&to={day}", None),
            ("search: an intent ID", f"q={intent_id(middle)}", [middle]),
            ("search: a reference", "q=inv-000007", [7]),
            ("search: a provider's reference", "q=tr-000007", [7]),
            ("search: a payee's name", "q=supplier+19", [last]),
            ("search: the end of a reference", "q=000007", [7]),
            ("search: an amount", "q=120,00", [last, last - 1]),
            ("search: a prefix of 100", "q=INV-0001", [199, 198]),
            ("search: a prefix of all", "q=INV", [last, last - 1]),
            ("search: that, and a rare status", "q=INV&status=returned", [RETURNED - 1]),
            ("search: every payee's name", "q=supplier", [last, last - 1]),
            ("search: nothing", "q=zebra", []),
        ):
            rows = None if numbers is None else [intent_id(number) for number in numbers]
            yield Probe(f"/payments, {name}", f"/payments?{query}", rows)

    def opens(self, probe: Probe) -> bool:
        """Whether the page is there. Raises if it fails or lists the wrong payments."""
        response = self._browser.get(probe.path)
        if response.is_client_error and probe.rows is None:
            return False
        listed = re.findall(r'href="/console/payments/([\w-]+)"', response.raise_for_status().text)
        if probe.rows is not None and listed[: len(probe.rows) or None] != probe.rows:
            raise RuntimeError(f"{probe.path} of {self.account} lists {listed[:5]}")
        return True

    def time_ms(self, probe: Probe) -> float:
        started = time.perf_counter()
        self._browser.get(probe.path).raise_for_status()
        return (time.perf_counter() - started) * 1000


def write_journal(cluster: Cluster, visitor: Visitor) -> None:
    account, producer = visitor.account, cluster.producer({"linger.ms": 20})
    shard = shard_of_account(account, cluster.shards)
    history = AccountHistory(cluster.ledger_id, account, visitor.token, wall_ms())
    for sealed in history.entries(visitor.payments):
        if sealed.attachment is not None:
            key, text = f"{account}/{sealed.entry.attachment}", canonical(sealed.attachment)
            producer.produce(cluster.name(Topic.ATTACHMENTS), text, key, shard)
        producer.produce(cluster.name(Topic.JOURNAL), sealed.line, account, shard)
        producer.poll(0)
    producer.flush()


def fill(stack: DevStack, visitors: tuple[Visitor, ...]) -> None:
    stack.stop_role("ledger")
    cluster = Cluster(
        as_user("admin", Settings(kafka=stack.kafka, topic_prefix=stack.topic_prefix), stack.data)
    )
    for visitor in visitors:
        write_journal(cluster, visitor)
    with suppress(StackError):  # Reading a long journal may outlast the supervisor's timeout.
        stack.start_role("ledger")
    for visitor in visitors:
        visitor.sign_in()


def compare(small: Visitor, large: Visitor, rounds: int) -> bool:
    """Prints a table, and says whether every page met the target."""
    print(f"| Page | {small.payments:,} payments, ms | {large.payments:,}, ms | Ratio |")
    print("|---|---|---|---|")
    worst = 0.0
    for few, many in zip(small.probes(), large.probes(), strict=True):
        if not (small.opens(few) and large.opens(many)):
            print(f"| {few.name} | not measured: these accounts have no such page | | |")
            continue
        times = [(small.time_ms(few), large.time_ms(many)) for _ in range(rounds)]
        young, old = (median(each) for each in zip(*times, strict=True))
        worst = max(worst, old / young)
        print(f"| {few.name} | {young:.1f} | {old:.1f} | {old / young:.2f} |", flush=True)
    print(f"\nThe worst ratio is {worst:.2f}, and the target {TARGET:g}.")
    print(f"The load average was {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores.")
    return worst <= TARGET


def main(
    thousands: Annotated[int, typer.Option(min=2, max=999, help="Of payments.")] = 100,
    rounds: Annotated[int, typer.Option(min=1, help="Requests for each page and account.")] = 21,
) -> None:
    env = {"PAYLATCH_TOPIC_PREFIX": f"benchmark-{secrets.token_hex(4)}", "PAYLATCH_SHARDS": "2"}
    with (
        TemporaryDirectory() as folder,
        DevStack(Path(folder), env=env, extras=("notary",)) as stack,
    ):
        small, large = Visitor(stack, SMALL), Visitor(stack, thousands * 1000)
        fill(stack, (small, large))
        is_met = compare(small, large, rounds)
    raise typer.Exit(0 if is_met else 1)


if __name__ == "__main__":
    typer.run(main)
