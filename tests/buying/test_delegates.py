"""A sub-agent buys out of the budget that was handed to it, judged by the chain."""

from tests.system.api import Api, in_, ok


def delegate_of(buyer, name, **limits):
    terms = {"id": name, "total": "0.015", "expires_at": in_(hours=1), **limits}
    return Api(buyer.url, ok(buyer.agent.post("/v1/delegations", terms))["token"])


def test_a_delegate_buys_within_its_total_and_its_origins_and_reads_only_its_own(buyer, seller):
    research, bills = delegate_of(buyer, "research"), delegate_of(buyer, "bills", origins=[])
    url = f"{seller.url}/weather"

    first = ok(buyer.fetch("a", url, research, metadata={"project": "rain"}))
    second = ok(buyer.fetch("b", f"{url}?again", research))

    assert (first["response"]["status"], first["payment"]["delegation"]) == (200, "research")
    assert first["payment"]["metadata"] == {"project": "rain"}
    assert (second["response"], second["payment"]["reason"]) == (None, "delegation")
    assert buyer.fetch("c", url, bills).json()["code"] == "delegation"
    assert buyer.fetch("a", url, bills).json()["code"] == "intent_conflict"
    buyer.agent.reaches("a", "settled")
    assert buyer.spent() == [10_000]
