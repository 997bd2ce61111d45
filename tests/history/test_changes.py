"""What the archive notes of each entry, on a test ledger's journal."""

import json
from contextlib import closing
from pathlib import Path
from typing import get_args

import msgspec
import pytest

from paylatch_schemas import commands as c
from paylatch_schemas import events as e
from paylatch_schemas.entry import unseal
from paylatch_schemas.payments import Signature
from paylatch_schemas.policy import Rate
from paylatch_services.console.payment_search import search_for
from paylatch_services.operations.changes import ChangeView
from paylatch_streams.archive.changes.subjects import IN_NO_HISTORY, touched
from paylatch_streams.archive.database import Archive, prepare_archive
from paylatch_streams.archive.payments import PaymentFilter
from paylatch_streams.archive.saving import apply
from paylatch_streams.core.engine.replica import Replica
from paylatch_streams.core.payments.state import Status
from tests.core.harness import (
    ACCOUNT,
    ANNA,
    BARE,
    DAY,
    OPERATOR,
    WATCH,
    Device,
    Ledger,
    account_caps,
    bearer,
    digest,
    policy,
)
from tests.core.mandates import mandate

FIXTURES = Path(__file__).parents[1] / "fixtures"
TABLET = Device("anna-tablet", person="anna")
BEN = Device("ben")


@pytest.fixture
def archive(tmp_path):
    prepare_archive(tmp_path / "archive.sqlite", "test")
    with closing(Archive(tmp_path / "archive.sqlite")) as opened:
        yield opened


def take_in(archive, lines):
    """As the archivist does, which is given again the entries that it has."""
    entries = [(unseal(line), 0, line) for line in lines]
    replica = Replica(entries[0][0].ledger_id, archive)
    with archive.transaction():
        new = [each for each in entries if apply(archive, replica, each[0])]
        archive.save_entries(new, replica.take_changes())


@pytest.fixture
def ledger():
    return Ledger.ready(approval_above="100")


@pytest.fixture
def history(archive, ledger):
    def of(about):
        take_in(archive, ledger.lines)
        return [ChangeView.of(each) for each in archive.changes.newest(ACCOUNT, about, None)]

    return of


def has_history(kind):
    return touched.dispatch(kind) is not touched.dispatch(object)


@pytest.mark.parametrize("kind", get_args(e.Event), ids=lambda kind: kind.__name__)
def test_every_event_is_in_a_history_or_listed_as_in_none(kind):
    assert has_history(kind) or issubclass(kind, IN_NO_HISTORY)
    assert not (has_history(kind) and kind in IN_NO_HISTORY)
    types = [field.type for field in msgspec.structs.fields(kind)]
    if any(Signature in (each, *get_args(each)) for each in types) and kind is not e.SignedIn:
        assert has_history(kind), "what a person signs belongs in their history"


def test_a_payee_is_whole_on_both_sides_and_an_equal_save_is_left_out(ledger, history):
    ledger.save_payee("nord")
    ledger.save_payee("nord", "new-iban")
    ledger.do(c.SetRiskLevel("payee", "nord", "high"))
    ledger.do(c.RetirePayee("nord"))

    retired, rated, moved, created = history("payee:nord")

    assert (created.before, created.after) == (
        None,
        {
            "id": "nord",
            "name": "Nord",
            "category": None,
            "destinations": {"bank": "nord-iban"},
            "risk_level": "normal",
            "retired": False,
        },
    )
    assert moved.before == created.after
    assert moved.after == created.after | {"destinations": {"bank": "new-iban"}}
    assert (rated.before, rated.after) == (moved.after, moved.after | {"risk_level": "high"})
    assert retired.after == rated.after | {"retired": True}


def test_an_agent_shows_only_the_part_that_changed(ledger, history):
    ledger.set_policy(approval_above="100")
    ledger.set_policy(daily="900")
    ledger.do(c.AllowPayee("ops", "sud"))
    ledger.do(c.AllowPayee("ops", "sud"))
    ledger.do(c.DisallowPayee("ops", "nord"))
    ledger.pause()
    ledger.pause()

    paused, removed, allowed, whole, created = history("agent:ops")

    assert created.before is None
    assert [key["id"] for key in created.after["keys"]] == ["first"]
    assert whole.before == {"policy": created.after["policy"], "policy_version": 1}
    assert (whole.after["policy"]["daily"], whole.after["policy_version"]) == ("900.00", 2)
    assert allowed.before == {"payee": "sud", "allowed": False, "policy_version": 2}
    assert allowed.after == {"payee": "sud", "allowed": True, "policy_version": 3}
    assert removed.after == {"payee": "nord", "allowed": False, "policy_version": 4}
    assert (paused.before["paused"], paused.after["paused"]) == (False, True)


def test_a_granted_request_shows_in_the_payee_the_agent_and_each_signer(ledger, history):
    ledger.enrol(BEN, ANNA)
    ledger.set_policy(may_request_payees=True, approvals_required=2)
    ledger.request_payee("sud")
    ledger.sign_request("sud")
    ledger.sign_request("sud", device=BEN)

    [saved] = history("payee:sud")

    assert (saved.before, saved.after["requested_by"]) == (None, "ops")
    assert saved.after["approved_by"] == ["anna", "ben"]
    assert history("agent:ops")[0].after["policy"]["payees"] == ["nord", "sud"]
    for person in ("anna", "ben"):
        assert history(f"person:{person}")[0].after["signed"]["new"] == {"bank": "sud-iban"}


def test_a_pause_by_the_watch_names_it(ledger, history):
    ledger.set_policy(auto_pause=Rate(1, 60))
    ledger.do(c.AutoPauseAgent("ops", ledger.propose("large", "999").seq), WATCH)

    latest = history("agent:ops")[0]

    assert (latest.actor, latest.after["paused"]) == ("watch", True)


def test_retiring_an_agent_shows_in_its_keys_and_its_mandates(ledger, history):
    ledger.do(mandate())
    ledger.do(c.RetireAgent("ops"))

    retired = history("agent:ops")[0]
    revoked, created = history("mandate:coffee")

    assert retired.after["retired"] and not retired.before["retired"]
    assert [key["works"] for side in (retired.before, retired.after) for key in side["keys"]] == [
        True,
        False,
    ]
    assert (created.before, created.after["agent"], created.after["version"]) == (None, "ops", 1)
    assert (revoked.seq, revoked.after) == (retired.seq, created.after | {"status": "revoked"})


def test_a_rotation_shows_the_named_tokens_that_it_ends(ledger, history):
    ledger.do(c.IssueToken("eva", "owner", digest("eva")))
    ledger.do(account_caps(daily="500"), bearer("eva"))
    ledger.do(c.RotateToken("owner", digest("new")), OPERATOR)

    rotated, capped, issued, *_ = history("account")

    assert issued.before == {"tokens": []}
    assert [(t["id"], t["issued_by"]) for t in issued.after["tokens"]] == [("eva", "owner:owner")]
    assert (capped.actor, capped.before) == ("owner:eva", {"caps": []})
    assert capped.after == {"caps": [{"currency": "EUR", "daily": "500.00", "monthly": None}]}
    tokens = {token["id"]: token for token in rotated.after["tokens"]}
    assert (rotated.actor, tokens["owner"]["rotated_at"]) == ("operator", rotated.at)
    assert (tokens["owner"]["works"], tokens["eva"]["works"]) == (True, False)


def test_closing_shows_all_that_it_ends_and_no_digest(ledger, history):
    ledger.do(mandate())
    ledger.do(c.IssueToken("audit", "auditor", digest("audit")))
    ledger.do(c.SuspendAccount(), OPERATOR)
    ledger.do(c.CloseAccount(), OPERATOR)

    closed, suspended, *_, opened = history("account")

    assert (opened.before, opened.after["state"]) == (None, "active")
    assert (suspended.before, suspended.after) == ({"state": "active"}, {"state": "suspended"})
    assert closed.after["state"] == "closed"
    assert [(t["id"], t["works"]) for t in closed.after["tokens"]] == [("owner", False)]
    assert history("agent:ops")[0].after["keys"][0]["revoked"]
    assert history("mandate:coffee")[0].after["status"] == "revoked"
    shown = repr(history("account") + history("agent:ops"))
    assert not any(digest(token) in shown for token in ("owner", "audit", "ops"))


def test_a_person_has_all_that_any_of_their_keys_signed(history, ledger):
    ledger.rail = BARE
    ledger.enrol(TABLET, ANNA)
    ledger.propose("large", "120")
    ledger.sign("large", device=TABLET)
    ledger.work("send", "no_answer")
    ledger.advance(DAY)
    ledger.close_case(ledger.finding("large", "not_paid"))
    ledger.save_payee("nord", "new-iban")
    ledger.sign_payee("nord")
    ledger.do(c.RevokeApprover(TABLET.approver))

    signed = [each.after for each in history("person:anna")]

    assert [(each["approver"], each["signed"]["type"]) for each in signed] == [
        ("anna", "paylatch.payee.v1"),
        ("anna", "paylatch.finding.v1"),
        ("anna-tablet", "paylatch.approval.v1"),
        ("anna", "paylatch.endorsement.v1"),
    ]
    assert history("payee:nord")[0].after["approved_by"] == ["anna"]


def test_payments_are_found_by_whoever_held_the_key_when_it_signed(archive, ledger):
    ledger.enrol(TABLET, ANNA)
    for intent_id in ("approved", "rejected", "later", "unsigned"):
        ledger.propose(intent_id, "120")
    ledger.sign("approved")
    ledger.sign("rejected", "reject", TABLET)
    ledger.do(c.RevokeApprover(TABLET.approver))
    handed_on = Device(TABLET.approver, seed="another", person="ben")
    ledger.enrol(handed_on, ANNA)
    ledger.sign("later", device=handed_on)
    take_in(archive, ledger.lines)

    def found(**wanted):
        return archive.payments(ACCOUNT, PaymentFilter(**wanted), None, 10)

    assert found(approver="anna") == ["rejected", "approved"]
    assert found(approver="ben") == ["later"]
    assert found(approver="anna-tablet") == ["later", "rejected"]
    assert found(approver="anna", status=Status.CANCELLED) == ["rejected"]
    assert found(approver="anna", reference="approved") == ["approved"]
    assert found(approver="ANNA") == found(approver_key="ben") == []
    searched = archive.payment_index.search(ACCOUNT, PaymentFilter(), search_for("anna"), None, 10)
    assert searched.intent_ids == []


def test_every_version_of_a_policy_is_rebuilt_as_the_ledger_had_it(archive, ledger):
    steps = [
        *(c.AllowPayee("ops", payee) for payee in ("a", "b", "a")),
        c.SetPolicy("ops", policy(payees=("nord", "a", "b"), approval_above="100")),
        c.DisallowPayee("ops", "nord"),
        c.AllowPayee("ops", "nord"),
        c.DisallowPayee("ops", "a"),
        c.SetPolicy("ops", policy(payees=("x", "y", "x"), daily="5")),
        c.DisallowPayee("ops", "never"),
        c.DisallowPayee("ops", "x"),
    ]
    had = {1: ledger.account.policy_of("ops")}
    for step in steps:
        ledger.do(step)
        had[ledger.account.agents["ops"].policy_version] = ledger.account.policy_of("ops")
    take_in(archive, ledger.lines)

    assert len(had) == 8
    assert {version: archive.grants.policy(ACCOUNT, "ops", version) for version in had} == had


def test_a_page_costs_the_same_however_long_the_journal(archive, ledger):
    def steps_for_a_page():
        take_in(archive, ledger.lines)
        steps = []
        archive._db.set_progress_handler(lambda: steps.append(1), 1)
        assert len(list(archive.changes.newest(ACCOUNT, "payee:nord", None))) == 1
        archive._db.set_progress_handler(None, 1)
        return len(steps)

    ledger.save_payee("other")
    at_first = steps_for_a_page()
    for number in range(200):
        ledger.save_payee("other", f"iban-{number}")

    assert steps_for_a_page() <= at_first + 5


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("journal-*.jsonl")), ids=lambda p: p.stem)
def test_a_released_journal_has_a_history(archive, path):
    lines = path.read_bytes().splitlines()
    take_in(archive, lines)

    subjects = archive._db.execute("SELECT DISTINCT about FROM changes").fetchall()
    for (about,) in subjects:
        changes = archive.changes.newest(json.loads(lines[0])["account"], about, None)
        assert [ChangeView.of(each) for each in changes][-1].before is None
    assert {"account", "agent", "payee"} <= {about.partition(":")[0] for (about,) in subjects}
