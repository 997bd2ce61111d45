"""One small drill on real processes. It asserts outcomes, and no timings."""

import json
import subprocess
import sys

FAULTS = ("frozen_ledger", "delayed_commit", "error_after", "client")
PLANTED = ("amount_differs", "paid_twice", "unknown_to_us", "missing_at_bank", "returned", "fee")


def test_frozen_ledger_and_delayed_commit_leave_the_banks_right():
    choices = [f"--fault={fault}" for fault in FAULTS]
    command = [sys.executable, "-m", "paylatch", "drill", "--payments=1", "--json", *choices]

    done = subprocess.run(command, capture_output=True, text=True, check=False)

    assert done.returncode == 0, done.stderr + done.stdout
    report = json.loads(done.stdout)
    proofs = {result["fault"]: result["proof"] for result in report["system_faults"]}
    assert proofs.keys() == {"frozen_ledger", "delayed_commit"}
    assert "FENCED" in proofs["delayed_commit"] or "EPOCH" in proofs["delayed_commit"]
    assert [bank["bank"] for bank in report["banks"]] == ["keeps-keys", "only-cancels", "neither"]
    for bank in report["banks"]:
        assert not any(bank["verdict"].values())
        assert bank["transfers"] == bank["statuses"]["settled"] > 50
        assert len(bank["faults"]) == 5 and all(bank["faults"].values())
        assert bank["export_entries"] > bank["payments"] and bank["export_flaw"] is None
        books = bank["books"]
        assert books["books_minor"] == books["bank_minor"] > 0 and books["flaws"] == []
        assert books["planted_found"] == dict.fromkeys((*PLANTED, "not_ours"), True)
