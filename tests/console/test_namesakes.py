"""One human does not become two people unnoticed."""

import pytest

from paylatch_common.namesakes import namesakes
from tests.cli import terminal
from tests.console.browser import Browser
from tests.console.signing import able_to_sign, add_passkey, passkeys
from tests.system.api import ok

KNOWN = {"maria": "maria", "jw": "Jörg Weiß", "owner-1": "李伟"}


@pytest.mark.parametrize(
    ("id", "name", "alike"),
    [
        ("mb", "Maria Berg", ["maria"]),
        ("maria-laptop", "", ["maria"]),
        ("weiss", "WEISS, Jorg", ["jw"]),
        ("lw", "李 伟", ["owner-1"]),
        ("maria", "Maria Berg", []),
        ("marianne", "Marianne", []),
        ("jk", "Jörg Klein", []),
        ("...", "", []),
    ],
)
def test_a_newcomer_is_held_against_every_id_and_name(id, name, alike):
    assert list(namesakes(id, name, KNOWN)) == alike


def people(account):
    return [each["id"] for each in account.owner.items("/v1/people")]


def test_an_invitation_offers_the_id_that_the_person_has(account, owner):
    asked = owner.submit(owner.open("people/invite"), "invite", id="ds", name="Dana Scully")
    assert (asked.status, people(account)) == (422, ["maria"])

    [link] = asked.tree.xpath("//*[@id='alike']//a/@href")
    owner.submit(owner.open(link.removeprefix("/console/")), "invite")
    assert people(account) == ["dana", "maria"]

    owner.submit(asked, "invite", someone_else="on")
    assert people(account) == ["dana", "ds", "maria"]


def test_a_namesakes_passkey_is_endorsed_only_as_someone_else(stack, account, owner):
    add_passkey(twin := Browser(stack).join(account, "ds", "approver", name="Dana Scully"))
    page = able_to_sign(account, owner).open(f"people/keys/{twin.passkey.approver}/endorse")

    assert owner.submit(page, "endorse").status == 409
    assert not passkeys(account)[twin.passkey.approver]["may_approve"]
    owner.submit(page, "endorse", someone_else="on")
    assert passkeys(account)[twin.passkey.approver]["may_approve"]


def test_the_command_line_asks_which_it_is(stack, account, tmp_path):
    at, key = ("--url", stack.url, "--token", account.owner.token), ("--key", tmp_path / "key")
    public_key = terminal.ok("approver", "key", *key)
    mine = {"name": "Omar", "device": "laptop", "public_key": public_key}
    ok(account.operator.put(f"/v1/accounts/{account.id}/approvers/omar", mine))
    add_passkey(twin := Browser(stack).join(account, "of", "approver", name="Omar Farouk"))
    other = ("--public-key", terminal.ok("approver", "key", "--key", tmp_path / "other"))

    for command in (
        ("people", "invite", "ds", "--name", "Dana Scully", "--role", "approver"),
        ("approver", "endorse", twin.passkey.approver, "--yes", *key),
        ("approver", "endorse", "dana-pc", "--device", "pc", *other, "--yes", *key),
    ):
        assert "could approve twice" in terminal.refused(*command, *at)
        terminal.ok(*command, "--someone-else", *at)
    assert "--person" in terminal.refused("approver", "enrol", "omar-tablet", *key, *at)
