import shlex

import pytest

from tests.cli.terminal import as_json, ok, refused, run

RENT = (
    *("mandate", "set", "rent", "--agent", "ops", "--purpose", "The rent", "--payee", "nord"),
    *("--currency", "EUR", "--per-run", 90),
    *("--valid-from", "2096-01-01T00:00:00Z", "--valid-until", "2096-05-01T00:00:00Z"),
)
ZONE = ("--timezone", "Europe/Amsterdam")


def next_runs(out):
    return [line.strip() for line in out.split("Next runs, in Europe/Amsterdam")[1].split("\n")[1:]]


def test_a_cron_that_skips_months_is_pointed_out_and_the_advice_can_be_pasted(account):
    saved = run(*RENT, "--cron", "0 9 31 * *", *ZONE)
    assert (saved.code, len(next_runs(saved.out.strip()))) == (0, 2)
    assert "some months lack" in saved.err
    assert run("mandate", "list").err == saved.err

    mended = run(*RENT, *shlex.split(saved.err.split("You probably mean:")[1]))

    assert (mended.code, mended.err) == (0, "")
    assert "monthly on day 31, or the last day, at 09:00 in Europe/Amsterdam" in mended.out
    assert next_runs(mended.out.strip()) == [
        "Tue 2096-01-31 09:00:00 +0100",
        "Wed 2096-02-29 09:00:00 +0100",
        "Sat 2096-03-31 09:00:00 +0200",
        "Mon 2096-04-30 09:00:00 +0200",
    ]
    assert as_json("mandate", "show", "rent")["schedule"]["monthly"] == 31
    assert next_runs(ok(*RENT, "--cron", "0 9 1 12 *", *ZONE)) == ["None before the mandate ends."]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--monthly", 1, *ZONE), "--monthly and --time go together"),
        (("--cron", "0 9 * * *", "--time", "09:00", *ZONE), "--monthly and --time go together"),
        (("--at", "2099-01-01T00:00:00Z", *ZONE), "--timezone goes only with"),
        (("--monthly", 1, "--cron", "0 9 * * *"), "exactly one of"),
    ],
)
def test_half_a_schedule_is_explained_before_anything_is_sent(options, message):
    ran = run(*RENT, *options, "--url", "http://127.0.0.1:1", "--token", "unused")

    assert (ran.code, message in ran.err) == (2, True), ran


def test_a_coming_run_is_skipped_by_its_own_clock_and_brought_back(account):
    ok(*RENT, "--monthly", 1, "--time", "09:00", "--timezone", "Asia/Tokyo")
    assert "the next is at 2096-02-01" in refused("mandate", "skip", "rent", "2096-02-01")

    assert "1 February 2096, 09:00" in ok("mandate", "skip", "rent", "2096-02-01T09:00")

    coming, skipped = ok("mandate", "show", "rent").split("Skipped runs")
    assert ("2096-02-01" in coming, "2096-02-01" in skipped) == (False, True)
    assert as_json("mandate", "unskip", "rent", "2096-02-01T00:00Z")["skipped_runs"] == []
