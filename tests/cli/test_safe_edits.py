"""Two people edit one policy, and neither undoes the other's change."""

from pathlib import Path

import pytest

from paylatch.cli import policy
from tests.cli.terminal import as_json, ok, refused, run

FILE = Path("ops.yaml")
APPLY = ("policy", "apply", FILE, "--agent", "ops", "--yes")


def get():
    FILE.write_text(ok("policy", "get", "ops"))


def edit(old, new, encoding="utf-8"):
    text = FILE.read_text(encoding)
    assert old in text
    FILE.write_text(text.replace(old, new), encoding)


def live():
    return as_json("policy", "show", "ops")


def test_a_stale_file_does_not_allow_a_removed_payee_again(account):
    get()
    ok("policy", "remove-payee", "ops", "nord")
    edit("500.00", "400.00")

    said = " ".join(refused(*APPLY).split())

    assert "made: Field Effect Change payees tightens removes nord Your own edit:" in said
    assert "daily tightens 500.00 -> 400.00" in said
    assert "`paylatch policy get ops`" in said
    assert "will refuse" in run("policy", "diff", FILE, "--agent", "ops").err
    assert (live()["payees"], live()["daily"]) == ([], "500.00")

    get()
    edit("500.00", "400.00")
    ok(*APPLY)
    assert (live()["payees"], live()["daily"]) == ([], "400.00")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_file_can_be_edited_again_and_stays_guarded(account, encoding):
    FILE.write_text(ok("policy", "get", "ops") + "\n# Mine", encoding, newline="\r\n")
    for old, new in (("500.00", "400.00"), ("400.00", "300.00")):
        edit(old, new, encoding)
        ok(*APPLY)
    assert FILE.read_text(encoding).endswith("# Mine")

    ok("policy", "set", "ops", "--daily", 1)

    assert "300.00 -> 1.00" in refused(*APPLY)


def test_a_version_that_a_restore_lost_is_stale(account):
    get()
    edit("/ops/1/", "/ops/9/0")
    edit("500.00", "400.00")

    assert "The file would now change" in refused(*APPLY)


def test_a_copy_for_another_agent_is_not_held_against_its_source(account):
    get()
    before = FILE.read_text()
    ok("agent", "create", "two", "--currency", "EUR", "--per-payment", 1, "--payee", "nord")

    ok("policy", "apply", FILE, "--agent", "two", "--yes")

    assert as_json("policy", "show", "two") == live()
    assert FILE.read_text() == before


def test_policy_set_keeps_a_removal_between_its_read_and_its_write(account, monkeypatch):
    edited, others = policy._edited, [("policy", "remove-payee", "ops", "nord")]

    def overtaken(*lists):
        if others:
            ok(*others.pop())
        return edited(*lists)

    monkeypatch.setattr(policy, "_edited", overtaken)

    ok("policy", "set", "ops", "--daily", 400)

    assert (live()["payees"], live()["daily"]) == ([], "400.00")


def test_one_payee_is_allowed_and_removed_and_a_slip_is_told(account):
    for _ in range(2):
        ok("policy", "allow-payee", "ops", "sud")
    assert "'nrod' is not on the list" in refused("policy", "remove-payee", "ops", "nrod")
    for _ in range(2):
        ok("policy", "remove-payee", "ops", "nord")

    assert live()["payees"] == ["sud"]


def test_five_thousand_payees_of_the_longest_kind_fit_and_stay_readable(account):
    payees = [f"{number:04}".ljust(128, "x") for number in range(5000)]
    get()
    edit('  - "nord"', "\n".join(f"  - {payee}" for payee in payees))

    applied = run(*APPLY)

    assert applied.code == 0 and "4,990 more" in applied.err and len(applied.err) < 6000
    assert len(ok("agent", "show", "ops")) < 30_000
    assert "list of 5,000" in refused("policy", "set", "ops", "--remove-payee", "nord")
    assert as_json("policy", "get", "ops")["policy"]["payees"] == payees
