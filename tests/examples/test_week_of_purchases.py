import re
import subprocess
import sys
from datetime import datetime

from examples import week_of_purchases
from paylatch_schemas.times import to_ms
from tests.sdk.support import bank_of


def run_example(data):
    command = [sys.executable, week_of_purchases.__file__, "--data", data]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)


def test_the_bank_pays_what_the_week_tells(stack):
    result = run_example(stack.data)

    assert result.returncode == 0, result.stdout + result.stderr
    story, record = result.stdout.split("The bank's own record:\n")
    with bank_of(stack) as bank:
        paid = [each for each in bank.transfers() if each.source == story.split()[1]]
    assert sorted((each.intent_id, each.destination, each.amount_minor) for each in paid) == [
        ("freight-deposit", "nord", 150_00),
        ("freight-rest", "nord", 250_00),
        ("lunch-1", "deli", 24_00),
        ("lunch-2", "deli", 27_50),
        ("paper:try-2", "papyrus", 80_00),
        ("ride", "cabs", 31_40),
    ]
    assert [line.split()[-1] for line in record.splitlines()] == [each.intent_id for each in paid]
    due = datetime.fromisoformat(re.search(r"It is due at (.*)\.", story)[1])
    [rest] = [each for each in paid if each.intent_id == "freight-rest"]
    assert rest.paid_at_ms >= to_ms(due)
    assert "paper: 80.00 EUR, denied (payee_not_allowed)" in story
    assert "lunch-3: 19.00 EUR, denied (delegation)" in story
    assert "The office team has spent 111.40 EUR" in story


def test_without_a_stack_the_example_says_what_to_start(tmp_path):
    result = run_example(tmp_path)

    assert result.returncode == 1 and "Is `paylatch dev --data" in result.stderr
