"""What ends a session, and why an account always keeps an owner."""

import pytest

from paylatch_schemas import commands as c
from paylatch_schemas import events as e
from paylatch_streams.core.access.sessions import open_sessions, session_id
from paylatch_streams.core.engine.router import evolve
from paylatch_streams.core.tables import Stamp
from tests.core.authenticator import Authenticator
from tests.core.harness import HOUR, Ledger, bearer, digest, refusal
from tests.core.test_people import LOOK, VISITOR, invite, join, session, sign_in


def add_passkey(ledger, name):
    phone = Authenticator()
    ledger.do(c.AddPasskey("Phone", phone.public_key, phone.passkey), session(name))
    return phone


def enter(ledger, person, role="owner", name=None):
    """By a link. The session is named after the person, unless it has a `name`."""
    name = name or person
    invite(ledger, person, role, f"link-{name}")
    join(ledger, name, f"link-{name}")


def signed_in(ledger, *names):
    return [name for name in names if not ledger.send(LOOK, session(name)).refused]


def given_role(person, role):
    return c.InvitePerson(person, person, role, "en", digest(f"{person}-{role}"))


@pytest.fixture
def ledger():
    ledger = Ledger.ready()
    enter(ledger, "maria")
    return ledger


@pytest.fixture
def phone(ledger):
    """Maria's. The session `maria` made it, and it opened the session `laptop`."""
    phone = add_passkey(ledger, "maria")
    ledger.do(sign_in(ledger, phone, "laptop"), VISITOR)
    return phone


def test_a_revoked_passkey_ends_the_session_that_made_it_and_no_other(ledger, phone):
    enter(ledger, "maria", name="tablet")
    tablet = add_passkey(ledger, "tablet")

    ledger.do(c.RevokeApprover(tablet.approver))

    assert signed_in(ledger, "laptop", "tablet") == ["laptop"]


def test_where_the_journal_does_not_say_which_made_it_all_that_could_have_end(ledger, phone):
    old, account = Authenticator(), ledger.account
    added = e.PasskeyAdded(old.approver, "maria", "Old", old.public_key, old.passkey)
    later = e.SignedIn("maria", digest("later"), ledger.now_ms + HOUR)

    for event in (added, later, e.PasskeyRevoked(old.approver)):
        evolve(account, event, Stamp(ledger.seq + 1, ledger.now_ms, "owner:@maria"))

    assert list(open_sessions(account, account.people["maria"], ledger.now_ms)) == [digest("later")]


def test_a_new_link_ends_the_old_links_session_unless_that_asked_for_it(ledger, phone):
    ledger.do(given_role("maria", "owner"), session("maria"))
    assert signed_in(ledger, "maria", "laptop") == ["maria", "laptop"]

    invite(ledger, "maria", "owner", "newer")

    assert signed_in(ledger, "maria", "laptop") == ["laptop"]


def test_anyone_ends_their_own_session_and_only_an_owner_anothers(ledger, phone):
    for person in ("li", "ida"):
        enter(ledger, person, "approver")
    end = {name: c.EndSession(session_id(digest(name))) for name in ("li", "ida", "laptop")}

    assert refusal(ledger.send(end["laptop"], session("li"))) == "not_found"
    ledger.do(end["li"], session("li"))
    ledger.do(end["ida"], session("maria"))
    ledger.do(end["laptop"])

    assert signed_in(ledger, "li", "ida", "laptop", "maria") == ["maria"]
    assert not ledger.send(end["laptop"]).appended


def test_a_persons_row_does_not_grow_with_their_expired_sessions(ledger, phone):
    ledger.advance(12 * HOUR)
    ledger.do(sign_in(ledger, phone, "next-day"), VISITOR)

    assert ledger.account.people["maria"].sessions == (digest("next-day"),)


LEAVING = [given_role("maria", "auditor"), given_role("maria", "approver"), c.RemovePerson("maria")]


@pytest.mark.parametrize("leaving", LEAVING)
def test_an_owner_steps_down_only_once_another_can_sign_in(ledger, phone, leaving):
    ledger.do(c.IssueToken("hers", "owner", digest("hers")), session("maria"))
    enter(ledger, "jonas")
    for herself in (session("maria"), bearer("hers")):
        assert refusal(ledger.send(leaving, herself)) == "last_owner"

    add_passkey(ledger, "jonas")

    assert ledger.send(leaving, session("maria")).appended


@pytest.mark.parametrize("leaving", LEAVING)
def test_the_accounts_token_may_stop_its_only_owner(ledger, phone, leaving):
    assert ledger.send(leaving).appended


@pytest.mark.parametrize(
    ("marias", "jonases", "told"),
    [("jonas", "maria", "forbidden"), ("maria", "jonas", "last_owner")],
)
def test_of_two_owners_who_demote_at_once_one_stays(ledger, phone, marias, jonases, told):
    enter(ledger, "jonas")
    ledger.do(sign_in(ledger, add_passkey(ledger, "jonas"), "desk"), VISITOR)

    ledger.do(given_role(marias, "auditor"), session("laptop"))
    second = ledger.send(given_role(jonases, "auditor"), session("desk"))

    assert refusal(second) == told
    assert sorted(each.role for each in ledger.account.people.values()) == ["auditor", "owner"]
