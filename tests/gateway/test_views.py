"""A payment's view is written by msgspec, and described by Pydantic. The two must agree."""

import pytest
from pydantic import TypeAdapter

from paylatch_schemas.attachment import Attachment
from paylatch_schemas.policy import Risk
from paylatch_services.operations.paging import Page
from paylatch_services.operations.payments.briefing import BriefingView
from paylatch_services.operations.payments.view import PaymentView, to_json
from paylatch_streams.core.policy.briefing import Briefing
from tests.core.harness import Ledger

DESCRIBED = TypeAdapter(PaymentView)
TEXTS = Attachment(
    salt="salt",
    description='für 咖啡 😀 "\\/\x00\x1f\x7f\n\u2028',
    reasoning="We ran out.",
    tool_calls_json='[{"x": 1.5, "large": 1e22, "whole": 123456789012345678901234567890}]',
)


def views():
    ledger = Ledger.ready(approval_above="100", risk=Risk(500, 900, ()))
    ledger.propose("plain", "40")
    ledger.propose("labelled", "41", confidence=90, metadata=(("trip", "Malmö"),))
    ledger.propose("held", "42", hold=True)
    ledger.propose("denied", "400", payee="stranger")
    ledger.propose("waiting", "120")
    for intent_id in ("plain", "labelled", "held", "denied", "waiting"):
        snapshot = ledger.snapshot(intent_id)
        view = PaymentView.of(snapshot, None if intent_id == "plain" else TEXTS)
        if snapshot.payment.approval:
            view.briefing = BriefingView.of(Briefing.of(ledger.account, snapshot.payment))
        yield view


@pytest.mark.parametrize("view", list(views()), ids=lambda view: view.intent_id)
def test_a_view_is_written_as_it_is_described(view):
    written = to_json(view)

    assert written == DESCRIBED.dump_json(view, warnings="error")
    assert DESCRIBED.validate_json(written, strict=True) == view
    assert [check["rule"] for check in view.checks if "signals" in check] == ["risk"]


def test_so_is_a_page_of_them():
    page = Page[PaymentView](items=list(views()), next="7")

    assert to_json(dict(page)) == page.model_dump_json().encode()
