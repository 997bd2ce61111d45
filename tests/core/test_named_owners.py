"""An owner's token has a name in the journal, and does not outlive the token that issued it."""

import pytest

from paylatch_schemas import commands as c
from tests.core.harness import OPERATOR, Ledger, bearer, digest, refusal


def issue(ledger, name, by):
    ledger.do(c.IssueToken(name, "owner", digest(name)), by)


def working(ledger, *tokens):
    return [it for it in tokens if not ledger.send(c.NoteTokenUse(), bearer(it)).refused]


@pytest.fixture
def ledger():
    """The account's own token issued maria and omar, and maria issued hers."""
    ledger = Ledger.ready()
    for name, by in (("maria", "owner"), ("omar", "owner"), ("hers", "maria")):
        issue(ledger, name, bearer(by))
    return ledger


def test_a_change_names_the_token_that_made_it(ledger):
    ledger.save_payee("nord", "new-iban", by=bearer("maria"))

    assert ledger.entries[-1].actor == "owner:maria"


def test_revoking_one_ends_those_that_it_issued(ledger):
    ledger.do(c.RevokeCredential("maria"))

    assert working(ledger, "owner", "maria", "omar", "hers") == ["owner", "omar"]


@pytest.mark.parametrize("by", [OPERATOR, bearer("owner"), bearer("hers")])
def test_a_thief_cannot_outlast_a_rotation_under_another_name(ledger, by):
    ledger.do(c.RotateToken("owner", digest("new")), by)

    assert working(ledger, "new", "owner", "maria", "omar", "hers") == ["new"]


def test_a_name_works_again_once_it_is_rotated(ledger):
    ledger.do(c.RotateToken("owner", digest("new")))
    ledger.do(c.RotateToken("maria", digest("maria-2")), bearer("new"))

    assert working(ledger, "maria", "maria-2", "hers") == ["maria-2"]


def test_whoever_rotates_anothers_token_answers_for_it(ledger):
    ledger.do(c.RotateToken("omar", digest("taken")), bearer("maria"))
    ledger.do(c.RevokeCredential("maria"))

    assert working(ledger, "omar", "taken") == []


def test_a_token_that_rotates_itself_still_ends_with_its_issuer(ledger):
    ledger.do(c.RotateToken("hers", digest("hers-2")), bearer("hers"))
    ledger.do(c.RevokeCredential("maria"))

    assert working(ledger, "hers-2") == []


def test_nobody_else_can_repeat_the_issue_of_an_unused_token(ledger):
    again = c.IssueToken("omar", "owner", digest("stolen"))

    assert refusal(ledger.send(again, bearer("maria"))) == "already_exists"


@pytest.mark.parametrize(
    "ending", [c.RemovePerson("ana"), c.InvitePerson("ana", "Ana", "auditor", "en", digest("l2"))]
)
def test_a_persons_tokens_end_when_they_are_an_owner_no_more(ledger, ending):
    ledger.do(c.InvitePerson("ana", "Ana", "owner", "en", digest("link")))
    ledger.do(c.AcceptInvitation(digest("link"), digest("session")), c.Caller("visitor"))
    issue(ledger, "anas", c.Caller("session", token_digest=digest("session")))

    ledger.do(ending)

    assert working(ledger, "anas", "maria") == ["maria"]


@pytest.mark.parametrize("by", ["hers", "further"])
def test_a_token_that_is_rotated_from_below_still_ends_with_its_issuer(ledger, by):
    issue(ledger, "further", bearer("hers"))
    ledger.do(c.RotateToken("maria", digest("maria-2")), bearer(by))
    assert working(ledger, "maria-2", "hers", "further") == ["maria-2"]

    ledger.do(c.RotateToken("owner", digest("new")), OPERATOR)

    assert working(ledger, "new", "maria-2") == ["new"]
