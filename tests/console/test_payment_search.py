"""The archive's search, against a plain filter over the same payments."""

# ruff: noqa: RUF001

import re
from contextlib import closing
from itertools import product
from random import Random

import pytest
from msgspec.structs import replace

from paylatch_services.console.payment_search import search_for
from paylatch_streams.archive.database import Archive, prepare_archive
from paylatch_streams.archive.payments import PaymentFilter
from paylatch_streams.core.payments.state import Status
from tests.core.harness import Ledger

SMALL, LARGE = 1_000, 10_000


def made_up(count):
    """Agent 0 never pays payee 1, and only the oldest few were returned."""
    model, random = Ledger.ready().propose("model"), Random(1)
    for n in range(1, count + 1):
        status = random.choice([Status.SETTLED, Status.DENIED]) if n > 8 else Status.RETURNED
        terms = replace(model.terms, agent=f"a{n % 2}", payee=f"p{n % 4}", reference=f"INV-{n}")
        yield replace(
            model,
            intent_id=f"pay-{n}",
            terms=replace(terms, reference="INV") if n == 3 else terms,
            seq=n,
            created_at_ms=n // 2,
            status=status,
            booked_days=("2026-03-10",),
            provider_ref=f"tr_{n}" if status is Status.SETTLED else None,
        )


@pytest.fixture(scope="module")
def payments():
    return {"small": list(made_up(SMALL)), "large": list(made_up(LARGE))}


@pytest.fixture(scope="module")
def archive(tmp_path_factory, payments):
    path = tmp_path_factory.mktemp("search") / "archive.sqlite"
    prepare_archive(path, "test")
    with closing(Archive(path)) as archive:
        with archive.transaction():
            for account, rows in payments.items():
                unsent = [replace(p, status=Status.AUTHORIZED, provider_ref=None) for p in rows]
                for version in (unsent, rows):
                    changes = [("payments", account, p.intent_id, p) for p in version]
                    archive.save_entries([], changes)
        yield archive


FILTERS = [
    PaymentFilter(status, agent, payee, *period)
    for status, agent, payee, period in product(
        (None, Status.SETTLED, Status.RETURNED),
        (None, "a0"),
        (None, "p0", "p1"),
        ((None, None), (2, 400)),
    )
]
SEARCHES = ["inv", "pay-", "pay-77", "TR_99", "9 p2", "p1 p2", "7 tr 77"]


def fits(payment, wanted):
    return (
        wanted.status in (None, payment.status)
        and wanted.agent in (None, payment.terms.agent)
        and wanted.payee in (None, payment.terms.payee)
        and (wanted.since_ms or 0) <= payment.created_at_ms < (wanted.until_ms or 10**9)
    )


def is_named(payment, text):
    names = (payment.intent_id, payment.terms.reference, payment.provider_ref, payment.terms.payee)
    words = re.findall("[a-z0-9]+", " ".join(filter(None, names)).lower())
    words.append(payment.terms.payee[1:])  # The 2 of p2 is a word too.
    sought = re.findall("[a-z0-9]+", text.lower())
    return all(any(word.startswith(each) for word in words) for each in sought)


def test_every_combination_of_filters_gives_the_newest_that_fit(archive, payments):
    for wanted in FILTERS:
        expected = [p.intent_id for p in reversed(payments["small"][:899]) if fits(p, wanted)]
        assert archive.payments("small", wanted, 900, 60) == expected[:60], wanted


@pytest.mark.parametrize("text", SEARCHES)
def test_the_pages_of_a_search_hold_each_match_once_and_in_order(archive, payments, text):
    search = search_for(text)
    named = [p for p in reversed(payments["small"]) if is_named(p, text)]
    named.sort(key=lambda p: text not in (p.terms.reference.lower(), p.intent_id))  # Exact first.
    for wanted in FILTERS:
        found, before_seq = archive.payment_index.search("small", wanted, search, None, 50)
        while before_seq:
            more, before_seq = archive.payment_index.search("small", wanted, search, before_seq, 50)
            found += more
        assert found == [p.intent_id for p in named if fits(p, wanted)], wanted


def steps(archive, work, *arguments):
    counted = []
    archive._db.set_progress_handler(lambda: counted.append(1), 1)
    work(*arguments)
    archive._db.set_progress_handler(None, 1)
    return len(counted)


def test_ten_times_the_payments_take_sqlite_no_more_steps_to_list(archive):
    for wanted, before_seq in product(FILTERS, (None, 500)):
        few, many = (
            steps(archive, archive.payments, account, wanted, before_seq, 50)
            for account in ("small", "large")
        )
        assert many <= few * 1.2, wanted


@pytest.mark.parametrize("text", ["inv", "p0", "zebra", "pay inv"])
def test_ten_times_the_payments_take_sqlite_little_more_to_search(archive, text):
    for wanted in (each for each in FILTERS if each.payee != "p1"):
        few, many = (
            steps(archive, archive.payment_index.search, name, wanted, search_for(text), None, 50)
            for name in ("small", "large")
        )
        assert many <= few * 1.5 + 1000, wanted


def test_a_common_word_finds_old_payments_on_the_first_page(archive):
    def found(text, **wanted):
        return archive.payment_index.search(
            "large", PaymentFilter(**wanted), search_for(text), None, 50
        )

    assert found("inv 1234") == (["pay-1234"], None)
    assert found("inv", status=Status.RETURNED).intent_ids[:3] == ["pay-3", "pay-8", "pay-7"]


def test_common_words_that_never_meet_are_searched_a_bounded_piece_at_a_time(archive, monkeypatch):
    monkeypatch.setattr("paylatch_streams.archive.payments._MOST_LEAPS", 5)

    found = archive.payment_index.search("large", PaymentFilter(), search_for("p1 p2"), None, 50)

    assert (found.intent_ids, LARGE / 2 < found.before_seq < LARGE) == ([], True)


def test_a_word_in_very_many_names_finds_their_payments_too(archive, payments):
    model = next(Ledger.ready().account.payees.values())
    named = [replace(model, id=f"p{n}", name=f"Firm {n} GmbH") for n in range(3, 200)]
    archive.payee_index.save(("", "large", "", each) for each in named)

    def found(text):
        return archive.payment_index.search("large", PaymentFilter(), search_for(text), None, 50)

    to_p3 = [p.intent_id for p in reversed(payments["large"]) if p.terms.payee == "p3"]
    assert found("gmbh").intent_ids == to_p3[:50]
    assert (found("gmbh 1235"), found("gmbh 1236")) == ((["pay-1235"], None), ([], None))


@pytest.fixture
def finder(tmp_path):
    """Archives what its ledger has done, and says whether a text finds the payment."""
    prepare_archive(tmp_path / "archive.sqlite", "test")
    ledger = Ledger.ready()
    payment = ledger.propose("x")
    with closing(Archive(tmp_path / "archive.sqlite")) as archive:

        def save(name="", provider_ref=None, **terms):
            payee = replace(ledger.account.payees[payment.terms.payee], name=name)
            row = replace(payment, terms=replace(payment.terms, **terms), provider_ref=provider_ref)
            changes = [("payees", "acme", "payee", payee), ("payments", "acme", "x", row)]
            archive.save_entries([], changes)

        def finds(text, account="acme"):
            search = search_for(text)
            found = archive.payment_index.search(account, PaymentFilter(), search, None, 50)
            return found.intent_ids == ["x"]

        yield save, finds


@pytest.mark.parametrize("where", ["name", "reference"])
@pytest.mark.parametrize(
    ("text", "finding", "not_finding"),
    [
        ("INV-2026-088", ["088", "88", "inv-2026", "2026/088", "０８８", "٠٨٨"], ["089", "026"]),
        ("RE2026088 ab12cd34", ["2026088", "re20", "AB12C"], ["cd34"]),
        ("Nord Logistics", ["logistics", "LOGI nord", "ｌｏｇ", '"logistics"*'], ["nord sud"]),
        ("Café Müller-Straße Łódź Ørsted", ["cafe", "MULLER", "strasse", "lodz", "orsted"], ["u"]),
        ("Οδός Αθηνάς", ["ΟΔΟΣ", "αθηνασ"], ["οδοι"]),
        ("Ёлка Сервис", ["елка", "СЕРВ"], ["сервиз"]),
        ("İSTANBUL Işık", ["istanbul", "ISIK", "ışık"], ["izmir"]),
        ("上海北方物流有限公司A1", ["物流", "北方物流", "海", "a1", "上海 公司"], ["流物", "北京"]),
        ("ﾉﾙﾄﾞ運輸 주식회사한진", ["ノルド", "運輸", "한진"], ["진한"]),
    ],
)  # fmt: skip
def test_any_word_finds_in_any_case_and_script(finder, where, text, finding, not_finding):
    save, finds = finder
    save(**{where: text})

    assert [each for each in finding + not_finding if finds(each)] == finding
    assert not finds(finding[0], account="another")


@pytest.mark.parametrize(
    ("minor", "currency", "finding", "not_finding"),
    [
        (150_00, "EUR", ["150", "150,00", "150.0", "€150", "150 €", "150 eur", "１５０元"], ["15"]),
        (1500_00, "EUR", ["1500", "1,500", "1.500", "1 500,00", "1.500,00", "1,500.00"], ["1,50"]),
        (150, "JPY", ["150", "¥150"], ["1.50", "150 eur", "0150"]),
        (1_500, "USDC", ["0,0015", "0.001500"], ["1500", "0"]),
    ],
)  # fmt: skip
def test_an_amount_is_found_as_people_type_it(finder, minor, currency, finding, not_finding):
    save, finds = finder
    save(amount_minor=minor, currency=currency)

    assert [each for each in finding + not_finding if finds(each)] == finding


def test_a_search_follows_a_new_name_and_a_corrected_reference(finder):
    save, finds = finder
    save(name="Alpha", provider_ref="tr_first")
    save(name="Beta", provider_ref="tr_second")

    found = [each for each in ("alpha", "beta", "first", "second", "tr") if finds(each)]
    assert found == ["beta", "second", "tr"]
