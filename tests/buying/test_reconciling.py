"""Wallets are reconciled against a real chain, by a running stack."""

import json
import secrets

from tests.buying.buyers import Buyer
from tests.cli import terminal
from tests.console.browser import Browser
from tests.rails.x402_node import relaying
from tests.system.api import ok
from tests.waiting import eventually

THIEF = "0x" + "6b" * 20


def reconcile(buyer):
    buyer.chain.finalize()
    [report] = ok(buyer.owner.post("/v1/reconciliation/wallets", {}))["items"]
    return report


def cases(buyer):
    return buyer.owner.items("/v1/cases")


def causes(buyer):
    return sorted(each["cause"] for each in cases(buyer))


def test_accounts_that_share_a_wallet_get_a_case_only_for_what_neither_bought(
    buying_stack, chain, seller, buyer
):
    other = Buyer(buying_stack, chain, shares_with=buyer, origins=[seller.url])
    ok(buyer.fetch("a", f"{seller.url}/weather"))
    ok(other.fetch("b", f"{seller.url}/mpp/weather"))
    chain.mint(buyer.wallet.address, 5)
    chain.transfer(buyer.wallet, THIEF, 0)
    command = ("reconcile", "--wallet", "main", "--url", buyer.url, "--token", buyer.owner.token)

    assert reconcile(buyer)["open_cases"] == reconcile(other)["open_cases"] == []
    assert [len(each.events("statement_line_booked")) for each in (buyer, other)] == [1, 1]
    assert buyer.wallet.address.lower() in terminal.ok(*command)

    chain.spend(*chain.authorize(buyer.wallet, THIEF, 2_500_000))

    [case_id] = reconcile(buyer)["open_cases"]
    [case] = cases(buyer)
    assert (case["id"], causes(other)) == (case_id, ["foreign_transfer"])
    assert (case["line"]["recipient"], float(case["line"]["amount"])) == (THIEF, 2.5)
    assert terminal.run(*command).code == 3
    buyer.close_case(case, finding="paid", provider_ref=case["line"]["key"], clear_to="losses")
    assert reconcile(buyer)["open_cases"] == []


def test_a_gateway_finds_by_itself_what_a_thief_a_lying_node_and_a_restore_did(
    start_stack, start_chain, tmp_path, monkeypatch
):
    from paylatch_services.sandbox.seller import running_seller

    def start(**env):
        return start_stack(rails, PAYLATCH_FETCH_ALLOW="127.0.0.1", **env)

    with (
        start_chain(manual=True, finality_lag=2) as chain,
        running_seller(chain.rpc_url) as seller,
        relaying(chain) as node,
    ):
        wallet, rails, backup = chain.new_wallet(10), tmp_path / "rails.json", tmp_path / "backup"
        pace = {"rpc_url": node.url, "reconcile_every_s": 0.5, "inquire_after_s": 0.2}
        rails.write_text(json.dumps({"chain": chain.rail_settings({"main": wallet}) | pace}))
        chain.transfer(wallet, THIEF, 1)  # Before the account has the wallet.
        with start() as stack:
            stack.unused_wallets = {"main": wallet}
            buyer = Buyer(stack, chain, origins=[seller.url])
            chain.transfer(wallet, THIEF, 2)
            chain.finalize()
            assert eventually(lambda: causes(buyer)) == ["foreign_transfer"]

            # The settler is shown a payment in a final block, which the chain then lacks.
            node.faults["eth_getLogs"] = lambda params, logs: {
                "result": logs
                if len(params[0]["topics"][0]) == 1 or params[0]["topics"][2:]
                else []
            }
            before = chain.block_number()
            ok(buyer.fetch("undone", f"{seller.url}/weather"))
            chain.finalize()
            buyer.agent.reaches("undone", "settled")
            stack.stop_role("gateway")
            chain.reorg(chain.block_number() - before)
            stack.start_role("gateway")

            monkeypatch.setenv("PAYLATCH_KAFKA", stack.kafka)
            monkeypatch.setenv("PAYLATCH_TOPIC_PREFIX", stack.topic_prefix)
            terminal.ok("backup", backup)
            ok(buyer.fetch("lost", f"{seller.url}/v1/weather"))
            ok(buyer.fetch("lost-too", f"{seller.url}/mpp/weather"))
            for role in ("ledger", "settler", "gateway"):
                stack.stop_role(role)
            node.faults.clear()

        monkeypatch.setenv("PAYLATCH_TOPIC_PREFIX", prefix := f"test-{secrets.token_hex(4)}")
        terminal.ok("restore", backup, "--shards", 1)
        with start(PAYLATCH_TOPIC_PREFIX=prefix) as stack:
            buyer.owner.url = stack.url

            def needed():
                return ok(buyer.owner.get("/v1/account"))["restore"]["statements_needed"]

            assert needed()
            chain.skip_time(70)
            chain.finalize()
            eventually(lambda: not needed())

            assert causes(buyer) == [
                "foreign_transfer",
                "foreign_transfer",
                "missing_at_bank",
                "unknown_to_us",
            ]


def test_an_owner_reads_the_chain_from_the_console(buying_stack, chain, buyer):
    owner = Browser(buying_stack).join(buyer)
    reconcile(buyer)
    chain.spend(*chain.authorize(buyer.wallet, THIEF, 2_500_000))
    chain.finalize()

    page = owner.submit(owner.open("books"), "/wallets/main")

    [case] = cases(buyer)
    assert "The chain and the books disagree" in page.text
    assert f"/console/cases/{case['id']}" in page.tree.xpath("//a/@href")
