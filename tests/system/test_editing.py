"""Two edits of a policy or a payee never overwrite each other."""

import pytest

from tests.system.api import POLICY, in_parallel, ok

OF_POLICY, OF_PAYEE = "/v1/agents/ops/policy", "/v1/payees/nord"
EDITS = {
    OF_POLICY: lambda n: {**POLICY, "per_payment": f"{n + 1}.00"},
    OF_PAYEE: lambda n: {"name": f"Nord {n}", "destinations": {"sandbox": "NL01"}},
}


def put(account, path, body, **headers):
    spelled = {name.replace("_", "-"): value for name, value in headers.items()}
    return account.owner.request("PUT", path, body, headers=spelled)


def test_a_payee_who_was_removed_is_not_allowed_again_by_an_older_copy(account):
    read = account.owner.get(OF_POLICY)
    removal = ok(account.owner.post("/v1/agents/ops/payees/nord/remove"))
    assert removal == {"agent": "ops", "payee": "nord", "allowed": False, "policy_version": 2}

    stale = put(account, OF_POLICY, {**ok(read), "daily": "600.00"}, if_match=read.headers["etag"])

    assert (stale.status_code, stale.json()["code"]) == (412, "precondition_failed")
    assert ok(account.agent.propose("a", "10.00"))["reason"] == "payee_not_allowed"


@pytest.mark.parametrize("path", EDITS)
def test_of_edits_from_one_reading_exactly_one_is_taken(account, path):
    etag = account.owner.get(path).headers["etag"]

    answers = in_parallel(lambda n: put(account, path, EDITS[path](n), if_match=etag), range(12))

    [taken] = [each for each in answers if each.status_code != 412]
    now = account.owner.get(path)
    assert (ok(now), now.headers["etag"]) == (ok(taken), taken.headers["etag"])
    assert now.headers["etag"] != etag


@pytest.mark.parametrize("path", EDITS)
def test_a_tag_is_understood_as_clients_and_proxies_write_it(account, path):
    for n, form in enumerate(["{}", "W/{}", '"other", {}', "*"]):
        tag = form.format(account.owner.get(path).headers["etag"])
        assert put(account, path, EDITS[path](n), if_match=tag).status_code == 200
    for wrong in ('"other"', '""', ""):
        assert put(account, path, EDITS[path](9), if_match=wrong).status_code == 412


def test_a_payee_can_be_saved_only_if_it_is_new_or_only_if_it_is_not(account):
    body = EDITS[OF_PAYEE](0)

    assert put(account, "/v1/payees/sud", body, if_match="*").status_code == 412
    assert put(account, "/v1/payees/sud", body, if_none_match="*").status_code == 200
    assert put(account, OF_PAYEE, body, if_none_match="*").status_code == 412


def test_payees_that_are_allowed_at_once_are_all_kept(account):
    names = [f"payee-{n}" for n in range(20)]

    in_parallel(lambda name: ok(account.owner.put(f"/v1/agents/ops/payees/{name}", None)), names)

    assert sorted(ok(account.owner.get(OF_POLICY))["payees"]) == sorted(["nord", *names])


def test_a_policy_of_five_thousand_of_the_longest_ids_pays(account, bank):
    payees = ["nord", *(f"{n:0128}" for n in range(4999))]
    agent = account.add_agent("big", payees=payees)
    ok(account.owner.put("/v1/agents/big/policy", {**POLICY, "payees": payees, "daily": "400.00"}))

    ok(agent.propose("a", "10.00"))

    agent.reaches("a", "settled")
    assert account.paid(bank) == ["a"]
    assert len(ok(account.owner.get("/v1/agents/big/policy"))["payees"]) == 5000
    too_many = account.owner.put(OF_POLICY, {**POLICY, "payees": [*payees, "more"]})
    assert (too_many.status_code, too_many.json()["field"]) == (422, "payees")


def test_a_policy_that_kafka_could_not_carry_is_refused(account):
    categories = [f"{n:0250}" for n in range(4100)]

    refused = account.owner.put(OF_POLICY, {**POLICY, "blocked_categories": categories})

    assert refused.status_code == 422
