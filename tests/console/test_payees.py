import json
from types import SimpleNamespace

from tests.console.browser import Browser
from tests.system.api import Account, Api, ok

IBAN = "DE89370400440532013000"


def test_a_payee_is_added_as_text_and_never_over_another(stack, account, owner):
    name, form = '"><b>Süd</b>\u202e', owner.open("payees-new")

    listed = owner.submit(form, "/payees-new", id="new", name=name, category="food")

    assert ok(account.owner.get("/v1/payees/new"))["name"] == name
    assert "<b>Süd</b>" in listed.text
    assert "\u202e" not in listed.text
    assert "None, so it cannot be paid" in listed.text
    assert owner.open("payees/new").form("/new").fields["name"] == name
    taken = owner.submit(form, "/payees-new", id="nord", name="a\x07")
    assert taken.tree.xpath("//*[@aria-invalid]/@name") == ["name", "id"]
    assert ok(account.owner.get("/v1/payees/nord"))["name"] == "Nord"
    assert Browser(stack).join(Account(stack)).open("payees/new").status == 404


def test_a_new_destination_asks_first_and_a_stale_form_does_not_undo_it(account, owner):
    def destinations():
        return ok(account.owner.get("/v1/payees/nord"))["destinations"]

    form = owner.open("payees/nord")
    asked = owner.submit(form, "/nord", **{"destinations.sandbox": "NL02"})
    assert "Present sandbox NL01 After saving sandbox NL02" in asked.text
    assert destinations() == {"sandbox": "NL01"}

    assert "The payee is saved" in owner.submit(asked, "/nord").text
    assert owner.submit(form, "/nord", name="Nord AG", confirmed="yes").status == 409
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
    assert f"Nord nord sepa {IBAN}" in listed.text
