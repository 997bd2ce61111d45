import subprocess
import sys

from examples import platform_onboarding
from tests.sdk.support import bank_of


def test_the_bank_pays_only_what_was_approved_in_the_app(stack):
    command = [sys.executable, platform_onboarding.__file__, "--data", stack.data]

    result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)

    assert result.returncode == 0, result.stdout + result.stderr
    with bank_of(stack) as bank:
        paid = [each for each in bank.transfers() if each.source == result.stdout.split()[1]]
    assert [(each.intent_id, each.amount_minor) for each in paid] == [("stay", 240_00)]
    assert "Pay 240.00 EUR to Hotel Nord, NO9386011117947?" in result.stdout
    assert "suite: cancelled. A room will do." in result.stdout
    assert result.stdout.endswith("is closed.\nAn auditor still reads what was paid: stay\n")
