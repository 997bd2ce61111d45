"""A payment's page, rendered from the core's own journals without any server."""

from types import SimpleNamespace
from typing import get_args

import pytest
from lxml import html
from msgspec.structs import replace

from paylatch_schemas import events as e
from paylatch_schemas.books import LineOutcome, StatementLine
from paylatch_schemas.payments import Check, Posting
from paylatch_schemas.purchases import Checkout
from paylatch_schemas.record import any_kind_of
from paylatch_schemas.settling import Answer, Evidence, Result
from paylatch_services.console.rendering import templates
from paylatch_services.console.timeline import passed_at_first, steps_of
from paylatch_streams.core.payments.state import Status
from tests.books.stories import eventful_month
from tests.core.harness import Ledger

HOSTILE = "<b>x</b>\u202e\x1b"


def render(name, language="en", timezone="UTC", **values):
    visit = SimpleNamespace(timezone=timezone, language=language)
    return html.fromstring(templates(language).from_string(name).render(values, visit=visit))


def timeline(ledger, intent_id, entries=None, language="en"):
    snapshot = ledger.snapshot(intent_id)
    return render(
        '{% include "payments/timeline.html" %}',
        language,
        snapshot=snapshot,
        steps=steps_of(ledger.account, intent_id, entries or ledger.entries),
        passes=passed_at_first(snapshot),
        texts={None: None},
    )


def outcome(snapshot):
    source = '{% from "payments/parts.html" import outcome with context %}{{ outcome(snapshot) }}'
    return render(source, snapshot=snapshot).text_content()


def words(element):
    return " ".join(element.text_content().split())


def one_of_everything(ledger):
    real = {type(event): event for entry in ledger.entries for event in entry.events}
    permit, signed = real[e.SendPermitted], real[e.ApprovalSigned].signed
    line = StatementLine("debit", 40_00, "EUR", "2026-03-11", bank_ref=HOSTILE)
    postings = (Posting("fees", 35), Posting("bank", -35))
    sources = ("prepare", "send", "inquire", "fence", "callback", "statement", "timer")
    answers = [Answer(result, HOSTILE, 5, HOSTILE, HOSTILE) for result in get_args(Result)]
    return [
        *(event for event in real.values() if isinstance(event, e.PaymentFact)),
        *(replace(permit, basis=basis) for basis in get_args(e.SendBasis)),
        *(e.EvidenceRecorded("a", Evidence(s, "bank", "k", a)) for s in sources for a in answers),
        *(e.StatementLineBooked("a", "k", line, each) for each in get_args(LineOutcome)),
        *(e.CaseOpened("a", "c", cause, HOSTILE, 0) for cause in get_args(e.CaseCause)),
        *(e.MovementBooked("a", k, "EUR", postings, "2026-03-11") for k in ("fee", "correction")),
        *(e.FindingSigned("a", "c", finding, signed) for finding in ("paid", "not_paid")),
        *(kind("a") for kind in (e.OutcomeUnknown, e.SendsRuledOut, e.KeyFenced, e.MissingAtBank)),
        *(kind("a", "c") for kind in (e.CaseOverdue, e.CaseClosed, e.LookupCleared)),
        *(kind("a", permit.order) for kind in (e.PreparationRequested, e.LookupRequested)),
        e.ApprovalSigned("a", "reject", signed),
        e.PaymentCaptured("a", 31_00),
        e.PaymentDenied("a", "daily_limit"),
        e.PaymentCancelled("a", "withdrawn"),
        e.PaymentCancelled("a", "recovery", (Check("recovery", "deny", HOSTILE),)),
        e.PaymentPrepared("a", "k", HOSTILE),
        e.PaymentFailed("a", HOSTILE),
        e.PaymentReturned("a", postings, HOSTILE),
        e.CaseAssigned("a", "c", "owner", 0),
        e.CheckoutOpened("a", Checkout("courier", 0, 0)),
        *(e.ResponseReported("a", status) for status in (None, 500, 200)),
    ]


@pytest.mark.parametrize("language", ["en", "zh-Hans"])
def test_every_kind_of_payment_event_is_a_step_whose_foreign_words_stay_text(language):
    ledger = Ledger.ready(approval_above="10")
    ledger.propose("a")
    ledger.sign("a")
    ledger.work("send", "succeeded")
    events = one_of_everything(ledger)

    page = timeline(ledger, "a", [replace(ledger.entries[-1], events=tuple(events))], language)

    kinds = {e.snake_case(kind.__name__) for kind in get_args(any_kind_of(e.PaymentFact))}
    assert set(page.xpath("//li/@data-step")) == kinds
    assert len(page.xpath("//li/h3[normalize-space()]")) == len(events) + 1  # The decision.
    assert page.xpath("//b") == []
    assert "<b>x</b>" in words(page)
    assert not set(words(page)) & set("\u202e\x1b")


def test_a_repeated_answer_is_one_step():
    ledger = Ledger.ready()
    ledger.propose("a")
    ledger.work("send", "pending")
    for _ in range(3):
        ledger.work("inquire", "pending")
    asked = ledger.entries[-1]

    page = timeline(ledger, "a", [*ledger.entries, asked, asked])

    assert words(page).count("The provider was asked about it") == 1
    assert "The same" in words(page)


def test_a_later_objection_does_not_rewrite_the_first_decision():
    ledger = Ledger.ready()
    ledger.propose("a")
    ledger.set_policy(per_payment="5")
    ledger.ask_for_work()

    page = timeline(ledger, "a")

    assert "Cap per payment" in words(page.xpath("//details")[0])
    assert "Cap per payment Forbids it" in words(page.xpath("//li[@data-step]")[-1])


def test_every_status_says_whether_money_moved():
    ledger = Ledger.ready()
    ledger.propose("a")
    snapshot = ledger.snapshot("a")
    said = {
        "No money has moved yet": ("awaiting_approval", "authorized"),
        "Money may have moved": ("processing", "unknown"),
        "No money moved": ("denied", "failed", "cancelled"),
        "The money has moved": ("settled",),
        "The money moved, and came back": ("returned",),
    }

    assert {status for each in said.values() for status in each} == set(Status) - {"proposed"}
    for headline, statuses in said.items():
        for status in statuses:
            payment = replace(snapshot.payment, status=Status(status))
            assert outcome(replace(snapshot, payment=payment)).startswith(headline)
    assert outcome(replace(snapshot, held=True, being_looked_up=True)).startswith("Money may")


def test_a_settled_payment_that_the_bank_disputes_is_not_called_complete():
    ledger = eventful_month()

    assert "nothing more to do" in outcome(ledger.snapshot("fee"))
    assert "The bank charged a fee" in words(timeline(ledger, "fee"))
    assert "Amount 0.35 EUR" in words(timeline(ledger, "fee"))
    assert outcome(ledger.snapshot("twice")).startswith("The records of this payment disagree")
