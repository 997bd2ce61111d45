"""The budgets that an agent has handed down, on its page and on their payments."""

from paylatch_services.console.delegations import DELEGATIONS_ON_A_PAGE
from tests.console.browser import Browser
from tests.console.purchasing import from_now, hand_down
from tests.system.api import ok


def paths(page):
    """Each delegation that the page shows, after those above it."""
    shown = page.tree.xpath("//*[@class='delegation']")
    return ["/".join(each.xpath("ancestor::li/div//h3/text()")) for each in shown]


def test_the_tree_shows_what_is_left_and_a_revoke_ends_a_whole_branch(stack, account, owner):
    trip = hand_down(account.agent, "trip", "60.00")
    hotel = hand_down(trip, "hotel", "50.00", days=9, per_payment="30.00", payees=["nord"])
    hand_down(account.agent, "other", "10.00")
    ok(trip.propose("paid", "25.00"))
    ok(hotel.propose("later", "20.00", execute_at=from_now(days=3).isoformat()))
    account.agent.reaches("paid", "settled")

    page = owner.open("agents/ops")

    assert paths(page) == ["other", "trip", "trip/hotel"]
    assert "45.00 EUR used of 60.00 EUR 15.00 EUR left" in page.part("delegation-trip")
    for words in ("20.00 EUR used of 50.00 EUR 15.00 EUR left", "At most 30.00", "only: nord"):
        assert words in page.part("delegation-hotel")
    under_hotel = owner.open("payments", delegation="hotel")
    assert under_hotel.tree.xpath("//tbody//th/a/@href") == ["/console/payments/later"]
    assert "The delegation hotel of ops proposed it" in owner.open("payments/later").text
    auditors = Browser(stack).join(account, "ada", "auditor").open("agents/ops")
    assert (paths(auditors), auditors.tree.xpath("//main//form")) == (paths(page), [])

    revoked = owner.submit(page, "/delegations/trip/revoke")

    assert "The delegation is revoked" in revoked.text
    states = [revoked.part(f"delegation-{id}").split()[1] for id in ("trip", "hotel", "other")]
    assert states == ["Revoked", "Revoked", "Active"]
    assert account.owner.reaches("later", "cancelled")["reason"] == "delegation"
    assert owner.submit(page, "/delegations/trip/revoke").status == 200


def test_every_delegation_is_on_some_page_under_those_above_it(account, owner):
    trip = hand_down(account.agent, "trip", "60.00")
    ids = [f"leg{number}" for number in range(DELEGATIONS_ON_A_PAGE + 1)]
    for id in ids:
        hand_down(trip, id, "1.00", days=1)
    account.add_agent("travel")

    first = owner.open("agents/ops")
    second = owner.open("agents/ops" + first.tree.xpath("//p[@class='more']/a/@href")[0])

    assert paths(first) == ["trip", *(f"trip/{id}" for id in reversed(ids[1:]))]
    assert paths(second) == ["trip", "trip/leg0"]
    assert owner.open("agents/travel", cursor="trip").status == 404
