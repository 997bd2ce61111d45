import json
from types import SimpleNamespace

from tests.console.browser import Browser
from tests.system.api import Account, Api, ok

IBAN = "DE89370400440532013000"
OTHER_IBAN = "NL91ABNA0417164300"


def test_a_payee_is_added_as_text_and_never_over_another(stack, account, owner):
    name, form = '"><b>Süd</b>\u202e', owner.open("payees-new")

    listed = owner.submit(form, "/payees-new", id="new", name=name, category="food")

    assert ok(account.owner.get("/v1/payees/new"))["name"] == name
    assert "<b>Süd</b>" in listed.text
    assert "\u202e" not in listed.text
    assert "None, so it cannot be paid" in listed.text
    assert owner.open("payees/new/edit").form("/edit").fields["name"] == name
    taken = owner.submit(form, "/payees-new", id="nord", name="a\x07")
    assert taken.tree.xpath("//*[@aria-invalid]/@name") == ["name", "id"]
    assert ok(account.owner.get("/v1/payees/nord"))["name"] == "Nord"
    assert Browser(stack).join(Account(stack)).open("payees/new").status == 404


def test_a_new_destination_asks_first_and_a_stale_form_does_not_undo_it(account, owner):
    def destinations():
        return ok(account.owner.get("/v1/payees/nord"))["destinations"]

    form = owner.open("payees/nord/edit")
    asked = owner.submit(form, "/edit", **{"destinations.sandbox": "NL02"})
    assert "Present sandbox NL01 After saving sandbox NL02" in asked.text
    assert destinations() == {"sandbox": "NL01"}

    assert "The payee is saved" in owner.submit(asked, "/edit").text
    assert owner.submit(form, "/edit", name="Nord AG", confirmed="yes").status == 409
    assert destinations() == {"sandbox": "NL02"}


def test_a_mistyped_iban_is_shown_beside_its_field(start_stack, tmp_path):
    debtor = {"debtor_name": "Acme", "debtor_town": "Hamburg", "debtor_country": "DE"}
    sepa = {"kind": "sepa", "outbox": str(tmp_path), "inbox": str(tmp_path / "in"), **debtor}
    (tmp_path / "in").mkdir()
    (rails := tmp_path / "rails.json").write_text(json.dumps({"sepa": sepa}))
    with start_stack(rails=rails, extras=(), PAYLATCH_SHARDS="1") as stack:
        funding = [{"id": "main", "rail": "sepa", "source": IBAN}]
        opening = {"id": "acme", "timezone": "UTC", "funding": funding}
        token = ok(Api(stack.url, stack.operator_token).post("/v1/accounts", opening))["token"]
        owner = Browser(stack).join(SimpleNamespace(owner=Api(stack.url, token)))
        typed = {"id": "nord", "name": "Nord", "destinations.sepa": IBAN[:-1] + "1"}

        wrong = owner.submit(owner.open("payees-new"), "/payees-new", **typed)
        right = {"destinations.sepa": "de89 3704 0044 0532 0130 00"}
        listed = owner.submit(wrong, "/payees-new", **right)

    (field,) = wrong.tree.xpath("//*[@aria-invalid]")
    assert (field.name, field.value) == ("destinations.sepa", typed["destinations.sepa"])
    assert "IBAN" in wrong.tree.get_element_by_id(field.get("aria-describedby")).text_content()
    assert f"Payments go over sepa to {IBAN}" in listed.text


def test_a_second_rails_destination_is_confirmed_as_shown_and_its_first_payment_waits(
    account, owner
):
    def fund(*rails):
        sources = {"sandbox": account.source, "sepa": "GB33BUKB20201555555555"}
        funding = [{"id": rail, "rail": rail, "source": sources[rail]} for rail in rails]
        ok(account.operator.put(f"/v1/accounts/{account.id}/funding", {"funding": funding}))

    fund("sandbox", "sepa")
    typed = {"destinations.sepa": IBAN}
    spare = owner.submit(owner.open("payees/nord/edit"), "/edit", **typed)
    assert "Payments go over sandbox to NL01. This destination needs no signature" in spare.text

    fund("sepa", "sandbox")
    asked = owner.submit(spare, "/edit")
    assert "no longer what you confirmed" in asked.text
    assert f"Payments go over sepa to {IBAN}. No money goes there until" in asked.text
    for other in ({"destinations.sepa": OTHER_IBAN}, {"name": "Sud"}, {"confirmed": "yes"}):
        assert "no longer what you confirmed" in owner.submit(asked, "/edit", **other).text
    assert ok(account.owner.get("/v1/payees/nord"))["destinations"] == {"sandbox": "NL01"}

    assert "The payee is saved" in owner.submit(asked, "/edit").text
    first = ok(account.agent.propose("first", "5"))
    assert (first["status"], first["reason"]) == ("awaiting_approval", "destination_changed")


def test_a_confirmation_promises_no_signature_where_the_ledger_asks_for_none(account, owner):
    owner.submit(owner.open("payees-new"), "/payees-new", id="sud", name="Sud")
    ok(account.owner.put("/v1/agents/ops/payees/sud", None))

    asked = owner.submit(owner.open("payees/sud/edit"), "/edit", **{"destinations.sandbox": "XX02"})
    owner.submit(asked, "/edit")

    assert "to XX02. This destination needs no signature" in asked.text
    assert ok(account.agent.propose("first", "5", payee="sud"))["status"] != "awaiting_approval"


def test_a_payee_has_one_category_and_a_stored_comma_survives_an_edit(account, owner):
    refused = owner.submit(owner.open("payees/nord/edit"), "/edit", category="crypto, gambling")
    assert refused.tree.xpath("//*[@aria-invalid]/@name") == ["category"]

    saved = {"name": "Nord", "category": "food, drink", "destinations": {"sandbox": "NL01"}}
    ok(account.owner.put("/v1/payees/nord", saved))
    assert "is saved" in owner.submit(owner.open("payees/nord/edit"), "/edit", name="N").text
    assert ok(account.owner.get("/v1/payees/nord"))["category"] == "food, drink"


def test_search_ignores_case_accents_and_spaces(account, owner):
    sud = {"name": "SÜD Straße 物流", "destinations": {"sandbox": IBAN}}
    ok(account.owner.put("/v1/payees/s", sud))

    def found(search):
        return owner.open("payees", q=search).tree.xpath("//tbody//th//bdi/text()")

    for search in ("strasse sud", "物流", "de89 3704"):
        assert found(search) == [sud["name"]]
    assert (found("ORD"), found("%")) == (["Nord"], [])
