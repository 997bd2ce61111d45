"""The flags that say where an agent may buy, and in which currencies."""

from tests.cli.terminal import as_json, ok, refused

ADDRESS = "0x" + "a1" * 20
API = "https://api.example.com"


def test_a_buyer_needs_no_payee_and_is_told_its_origins(account):
    caps = ("--currency", "USDC", "--per-payment", "0.05", "--daily", "2")
    token = ok("agent", "create", "buyer", *caps, "--origin", f"{API}={ADDRESS.upper()}")

    assert as_json("policy", "show", "buyer")["origins"] == [{"origin": API, "recipient": ADDRESS}]
    assert f"{API} (only to {ADDRESS})" in ok("agent", "show", "buyer")
    budget = as_json("agent", "budget", "buyer", "--token", token)
    assert (budget["daily"]["remaining"], budget["origins"]) == ("2.000000", [API])
    assert "1.500000" in ok("account", "caps", "USDC", "--daily", "1.5")
    assert as_json("account", "budget")["items"][0]["daily"]["limit"] == "1.500000"


def test_what_is_not_named_stays(account):
    def change(*flags):
        policy = as_json("policy", "set", "ops", *flags)
        return policy.get("origins") or [], policy.get("other_currencies") or []

    usdc = {"currency": "USDC", "per_payment": "0.050000"}
    added = change("--origin", API, "--other-currency", "usdc:per-payment=0.05,daily=2")

    assert added == ([API], [usdc | {"daily": "2.000000"}]) == change("--daily", "400")
    [other] = as_json("agent", "budget", "ops")["other_currencies"]
    assert (other["per_payment"], other["daily"]["remaining"]) == ("0.050000", "2.000000")
    assert "2.000000" in ok("agent", "budget", "ops")
    assert "no amount needs a signature" in ok("policy", "show", "ops")
    assert change("--other-currency", "USDC:daily=none", "--add-origin", f"{API}={ADDRESS}") == (
        [API, {"origin": API, "recipient": ADDRESS}],
        [usdc],
    )
    assert change("--remove-origin", API, "--remove-currency", "usdc") == ([], [])


def test_a_slip_changes_nothing_and_says_why(account):
    slips = {
        ("--origin", f"{API}/v1"): "with no path",
        ("--origin", f"{API}="): "40 hexadecimal digits",
        ("--remove-origin", API): "is not on the list",
        ("--remove-currency", "USDC"): "is not among the other currencies",
        ("--other-currency", "USDC:daily=2"): "needs a cap on one payment",
        ("--other-currency", "USDC:per-payment=0,05"): "a point for decimals",
        ("--other-currency", "USDC:per-payment=1,dayly=2"): "The caps are per-payment, daily",
        ("--other-currency", "EUR:per-payment=1"): "give each currency once",
    }
    for flags, cause in slips.items():
        assert cause in refused("policy", "set", "ops", *flags)
    assert as_json("agent", "show", "ops")["policy_version"] == 1
