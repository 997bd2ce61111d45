import httpx
import pytest
from lxml import etree

from paylatch_services.sandbox.errors import SandboxError
from paylatch_services.sandbox.server import running_bank


@pytest.fixture
def bank(tmp_path):
    with running_bank(tmp_path) as bank:
        yield bank


@pytest.fixture
def statement(bank, shared_data):
    schema = etree.XMLSchema(file=shared_data / "rails/xsd/camt.053.001.08.xsd")

    def read(source):
        document = etree.fromstring(bank.statement(source))
        schema.assertValid(document)
        return document

    return read


def pay(bank, key, amount_minor, **terms):
    order = {"key": key, "intent_id": key, "currency": "EUR", "source": "acme", **terms}
    headers = {"Authorization": f"Bearer {bank.secret}", "Idempotency-Key": key}
    body = {**order, "amount_minor": amount_minor}
    httpx.post(f"{bank.url}/payments", json=body, headers=headers, trust_env=False)


def rows(document, element, *names):
    found = document.iter(f"{{*}}{element}")
    return [tuple(each.findtext(f".//{{*}}{name}") for name in names) for each in found]


def test_a_statement_shows_what_moved_on_one_account_and_balances(bank, statement):
    pay(bank, "A", 40_00, reference="</Ustrd>\x00&")
    pay(bank, "B", 19_99)
    pay(bank, "C", 500, currency="JPY")
    pay(bank, "D", 1_00, source="other")
    bank.arm("decline")
    pay(bank, "E", 2_00)
    bank.return_payment("B")

    document = statement("acme")

    assert rows(document, "Ntry", "EndToEndId", "Amt", "CdtDbtInd", "SubFmlyCd") == [
        ("A", "40.00", "DBIT", "ESCT"),
        ("B", "19.99", "DBIT", "ESCT"),
        ("B", "19.99", "CRDT", "RRTN"),
        ("C", "500", "DBIT", "ESCT"),
    ]
    assert rows(document, "Bal", "Amt", "CdtDbtInd")[1::2] == [("40.00", "DBIT"), ("500", "DBIT")]


def test_an_unused_account_has_an_empty_statement(statement):
    assert rows(statement("DE89370400440532013000"), "Stmt", "IBAN", "Ntry") == [
        ("DE89370400440532013000", None)
    ]


def test_a_statement_needs_an_account(bank):
    with pytest.raises(SandboxError, match="Name the account"):
        bank.statement("")
