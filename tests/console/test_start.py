"""The link that `paylatch dev` prints."""

from types import SimpleNamespace

import pytest
from fastapi import HTTPException

from paylatch_schemas.identifiers import token_digest
from paylatch_services.commands.dev_folder import DevFolder
from paylatch_services.console.pages.start import _ticket
from paylatch_streams.settings import Settings
from tests.cli import terminal
from tests.console.browser import Browser, Page
from tests.system.api import in_parallel


def opened(stack, link):
    browser = Browser(stack)
    return browser, Page(browser.http.get(link))


def test_a_newcomer_opens_the_first_account_and_the_command_line_still_reaches_it(start_stack):
    with start_stack(extras=[], PAYLATCH_SHARDS="1") as stack:
        browser, page = opened(stack, stack.new_start_link())
        wrong = browser.submit(page, page.path, name="<b>Maria</b>", timezone="Mars")
        assert wrong.status == 422
        assert wrong.tree.xpath("//input[@aria-invalid]/@name") == ["timezone"]
        assert wrong.form(page.path).fields["name"] == "<b>Maria</b>"

        inside = browser.submit(wrong, page.path, name="Maria", timezone="UTC")
        assert (inside.status, inside.path) == (200, "/console/devices")

        def run(token, *args):
            return terminal.ok(*args, "--url", stack.url, "--token", token)

        creation = ("account", "create", "acme", "--funding", "sandbox=acme-main")
        assert "owner" in run(run(stack.operator_token, *creation), "whoami")


def test_a_link_signs_in_one_of_those_who_race_for_it(stack, account):
    link = stack.new_start_link()

    def enter(visitor):
        browser, page = visitor
        return browser.submit(page, page.path, name="Ana Díaz", account=account.id).status

    visitors = [opened(stack, link) for _ in range(4)]
    assert account.id in visitors[0][1].tree.xpath("//option/@value")
    assert sorted(in_parallel(enter, visitors)) == [200, 401, 401, 401]
    assert [(p["name"], p["role"]) for p in account.owner.items("/v1/people")] == [
        ("Ana Díaz", "owner")
    ]
    for dead in (link, f"{link}x"):
        _, page = opened(stack, dead)
        assert page.status == 401 and account.id not in page.text


def test_a_mistake_does_not_use_the_link_up_and_a_returning_owner_stays_one_person(
    stack, account, owner
):
    browser, page = opened(stack, stack.new_start_link())
    assert browser.submit(page, page.path, name="Maria", account="nobody").status == 404
    assert browser.submit(page, page.path, name="Maria", account=account.id).status == 200
    assert [person["id"] for person in account.owner.items("/v1/people")] == ["maria"]


def test_a_link_is_kept_as_a_digest_ends_with_its_stack_and_means_nothing_to_a_plain_gateway(
    tmp_path,
):
    folder = DevFolder(tmp_path)

    def ticket(code, **settings):
        cluster = SimpleNamespace(settings=Settings(data=tmp_path / "state", **settings))
        return _ticket(SimpleNamespace(backend=SimpleNamespace(cluster=cluster)), code)

    with folder.claimed():
        code = folder.new_start_code()
        assert (file := ticket(code, dev_start_links=folder.start_links)).name == token_digest(code)
        with pytest.raises(HTTPException, match="404"):
            ticket(code)
    assert not file.exists()
