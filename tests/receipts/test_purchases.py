"""A purchase's receipt says what was bought, and whether it was delivered."""

from contextlib import closing

import msgspec
import pytest
from msgspec.structs import replace

from paylatch_common import audit
from paylatch_common.receipts.proof import BadReceipt, verify
from paylatch_common.receipts.story import tell
from paylatch_schemas import commands as c
from paylatch_schemas.entry import seal
from paylatch_services.operations.audit import full_receipt
from tests.books.purchases import RECIPIENT, TEXT, URL, respond, two_purchases
from tests.core.harness import ACCOUNT
from tests.receipts.archived import archive_of, notarise
from tests.receipts.test_brief import receipt as brief


@pytest.mark.parametrize(
    ("intent_id", "delivery"),
    [
        ("got", "Delivered: the seller answered HTTP 200."),
        ("lost", "Paid but not delivered: the seller answered HTTP 500."),
    ],
)
def test_a_brief_one_has_both_facts_and_no_secret(tmp_path, intent_id, delivery):
    ledger = two_purchases()
    ledger.do(c.IssueReceipt(intent_id))

    data = brief(ledger.lines, intent_id, tmp_path)

    story = tell(verify(data))
    assert story["Request"]["For the request"] == f"GET {URL}"
    assert story["Request"]["Recipient"] == RECIPIENT
    assert (story["Outcome"]["Status"], story["Outcome"]["Delivery"]) == ("settled", delivery)
    assert b"secret" not in data
    audit.verify(ledger.lines)


def test_a_signature_for_another_request_does_not_verify(tmp_path):
    ledger = two_purchases()
    ledger.do(c.IssueReceipt("lost"))
    [stated] = ledger.entries[-1].events
    terms = replace(stated.terms, purchase=replace(stated.terms.purchase, path="/other"))
    _, line = seal(replace(ledger.entries[-1], events=(replace(stated, terms=terms),), hash=""))

    with pytest.raises(BadReceipt, match="signed for something else"):
        verify(brief([*ledger.lines[:-1], line], "lost", tmp_path))


def test_a_full_one_has_the_whole_url_its_currencys_limits_and_a_late_delivery(tmp_path):
    ledger = two_purchases()
    respond(ledger, "lost", 200)
    with closing(archive_of(tmp_path, ledger.lines)) as archive:
        archive.save_attachments([(f"{ACCOUNT}/{TEXT.digest}", msgspec.json.encode(TEXT))])
        receipt = full_receipt(archive, ACCOUNT, "lost", notarise(ledger.lines))

    story = tell(verify(msgspec.json.encode(receipt)))

    assert story["Request"]["Whole URL"] == f'"{TEXT.url}"'
    assert story["Checks"]["Limits"].startswith("0.500000 USDC a payment, 2.000000 USDC a day")
    assert story["Outcome"]["Delivery"] == "Delivered: the seller answered HTTP 200."
