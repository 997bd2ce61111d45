"""A form from an older tab never undoes a change that its page did not show."""

import pytest

from paylatch_schemas.identifiers import provider_key
from tests.console.browser import Browser
from tests.console.signing import able_to_sign, add_passkey, passkeys
from tests.console.test_cases import case_of_line
from tests.system.api import ok
from tests.system.test_mandates import IN_STOCK, PATH

CHANGED = "This changed after your page was loaded"


@pytest.mark.parametrize(("language", "told"), [("en", "stays suspended"), ("zh", "仍保持")])
def test_an_older_resume_does_not_undo_a_mandates_later_suspension(stack, account, language, told):
    owner = Browser(stack, language).join(account)
    ok(account.owner.put(PATH, IN_STOCK))
    owner.submit(owner.open("mandates/coffee"), "suspend")
    older = owner.open("mandates/coffee/resume")
    owner.submit(owner.submit(older, "resume"), "suspend")
    newer = owner.open("mandates/coffee/resume")

    for refused in (owner.submit(older, "resume"), owner.submit(newer, "resume", seen_seq="")):
        assert (refused.status, told in refused.text) == (409, True)
    assert ok(account.owner.get(PATH))["status"] == "suspended"

    owner.submit(newer, "resume")
    assert ok(account.owner.get(PATH))["status"] == "active"


def test_an_older_form_does_not_undo_a_cases_assignment_even_after_a_mistake(account, owner):
    path = case_of_line(account, provider_key("lost", account.id, "a", 0))
    older = owner.open(path)
    owner.submit(owner.open(path), "assign", owner="Li")
    mistyped = owner.submit(older, "assign", due_at="soon")

    for page in (older, mistyped):
        refused = owner.submit(page, "assign", owner="Ida", due_at="2030-07-01T12:00")
        assert (refused.status, CHANGED in refused.text) == (409, True)
    assert ok(account.owner.get(f"/v1/{path}"))["owner"] == "Li"

    owner.submit(owner.open(path), "assign", owner="Ida")
    assert ok(account.owner.get(f"/v1/{path}"))["owner"] == "Ida"


def roles(account):
    return {each["id"]: each["role"] for each in account.owner.items("/v1/people")}


def test_an_older_invitation_does_not_undo_a_demotion_even_after_a_mistake(account, owner):
    ok(account.owner.put("/v1/people/li", {"name": "Li", "role": "owner"}))
    older = owner.open("people/li/invite")
    owner.submit(owner.open("people/li/invite"), "invite", role="auditor")
    mistyped = owner.submit(older, "invite", email="li at home")

    for page in (older, mistyped):
        refused = owner.submit(page, "invite", email="")
        assert (refused.status, CHANGED in refused.text) == (409, True)
    assert roles(account)["li"] == "auditor"


def test_only_a_newer_invitation_brings_back_someone_who_was_removed(account, owner):
    ok(account.owner.put("/v1/people/li", {"name": "Li", "role": "owner"}))
    older = owner.open("people/invite")
    ok(account.owner.post("/v1/people/li/remove"))

    assert owner.submit(older, "invite", id="li", name="Li").status == 409
    assert "li" not in roles(account)

    owner.submit(owner.open("people/invite"), "invite", id="li", name="Li")
    assert roles(account)["li"] == "approver"


def test_only_a_newer_endorsement_enrols_a_passkey_that_lost_its_right(stack, account, owner):
    li = Browser(stack).join(account, "li", "approver")
    add_passkey(li)
    path = f"people/keys/{li.passkey.approver}/endorse"
    older = able_to_sign(account, owner).open(path)
    owner.submit(older, "endorse")
    for role in ("auditor", "approver"):
        ok(account.owner.put("/v1/people/li", {"name": "Li", "role": role}))

    refused = owner.submit(older, "endorse")
    assert (refused.status, CHANGED in refused.text) == (409, True)
    assert not passkeys(account)[li.passkey.approver]["may_approve"]

    owner.submit(owner.open(path), "endorse")
    assert passkeys(account)[li.passkey.approver]["may_approve"]
