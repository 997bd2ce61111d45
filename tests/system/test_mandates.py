"""Mandates, signals and runs through the public API."""

from tests.system.api import Account, in_parallel, ok
from tests.waiting import eventually

COFFEE = {
    "agent": "ops",
    "purpose": "A flat white, when there is one",
    "payees": ["nord"],
    "currency": "EUR",
    "per_run": "6",
    "valid_until": "2099-01-01T00:00:00Z",
}
IN_STOCK = {**COFFEE, "when": {"signal": "stock", "op": "eq", "value": "in"}}
IN_2096 = {**COFFEE, "valid_from": "2096-01-01T00:00:00Z"}
DAILY = {"cron": "0 10 * * *", "timezone": "Europe/Amsterdam"}
PATH = "/v1/mandates/coffee"


def signal(api, report, value="in"):
    return api.post("/v1/signals", {"id": report, "name": "stock", "value": value})


def open_a_run(account, **terms):
    ok(account.owner.put(PATH, {**IN_STOCK, **terms}))
    ok(signal(account.owner, "first"))
    [run] = account.owner.items("/v1/runs")
    return run["id"]


def test_a_mandate_is_registered_amended_suspended_and_revoked(account):
    owner = account.owner
    terms = {**COFFEE, "schedule": DAILY, "expected_amount": "4.20", "tolerance_percent": 2.5}
    first = ok(owner.put(PATH, terms))
    assert {name: first[name] for name in terms} == {**terms, "per_run": "6.00"}
    assert (first["version"], first["status"], first["spent"]) == (1, "active", "0.00")

    second = ok(owner.put(PATH, {**terms, "purpose": "Tea"}))
    assert (second["version"], second["purpose"]) == (2, "Tea")
    assert account.agent.items("/v1/mandates") == [second]
    assert ok(owner.post(f"{PATH}/suspend"))["next_run_at"] is None
    assert ok(owner.post(f"{PATH}/resume"))["next_run_at"] is not None
    assert [ok(owner.post(f"{PATH}/revoke"))["status"] for _ in range(2)] == ["revoked"] * 2
    assert owner.put(PATH, terms).status_code == owner.post(f"{PATH}/resume").status_code == 409
    assert b"flat white" not in account.export()


def test_saving_a_schedule_shows_its_next_runs_and_what_it_would_skip(account):
    owner = account.owner
    saved = ok(owner.put(PATH, {**IN_2096, "schedule": {**DAILY, "cron": "0 10 30 * *"}}))
    [warning] = saved["warnings"]
    assert [each[5:10] for each in saved["next_runs"][:2]] == ["01-30", "03-30"]
    assert warning["code"] == "skips_months"

    terms = {**IN_2096, "schedule": warning["instead"]}
    mended = ok(owner.put(PATH, terms))

    assert mended["schedule"] == {"monthly": 30, "time": "10:00", "timezone": "Europe/Amsterdam"}
    assert (mended["warnings"], mended["next_run_at"]) == ([], "2096-01-30T09:00:00Z")
    assert mended["next_runs"] == [
        *(f"2096-{day}T10:00:00+01:00" for day in ("01-30", "02-29")),
        *(f"2096-{day}T10:00:00+02:00" for day in ("03-30", "04-30", "05-30")),
    ]
    assert ok(account.agent.get(PATH)) == mended
    shorter = ok(owner.put(PATH, {**terms, "valid_until": mended["next_runs"][2]}))
    assert shorter["next_runs"] == mended["next_runs"][:2]
    assert ok(owner.post(f"{PATH}/suspend"))["next_runs"] == []
    assert ok(owner.post(f"{PATH}/resume"))["next_runs"] == shorter["next_runs"]


def test_a_signal_opens_one_run_and_racing_intents_pay_once(account, bank):
    ok(account.owner.put(PATH, IN_STOCK))
    reporter = account.add_token("reporter")
    reports = [ok(signal(reporter, report))["new"] for report in ("a", "a", "b")]
    [run] = account.agent.items("/v1/runs")
    assert (reports, run["mandate"], run["purpose"]) == (
        [True, False, True],
        "coffee",
        COFFEE["purpose"],
    )

    payments = in_parallel(
        lambda number: ok(account.agent.propose(f"try-{number}", "4", run=run["id"])), range(10)
    )

    [winner] = [each["intent_id"] for each in payments if each["reason"] != "mandate"]
    assert account.agent.reaches(winner, "settled")["run"] == run["id"]
    assert account.paid(bank) == [winner]
    eventually(lambda: account.agent.items("/v1/runs") == [])
    [paid] = account.owner.items(f"{PATH}/runs")
    assert (paid["status"], paid["intent_id"]) == ("paid", winner)
    assert ok(account.owner.get(PATH))["spent"] == "4.00"
    assert account.owner.post(f"/v1/runs/{run['id']}/skip").status_code == 409


def test_the_owner_confirms_a_run_and_then_skips_it(account, bank):
    run = open_a_run(account, confirm=True, expected_amount="4")
    assert account.agent.items("/v1/runs") == []

    assert ok(account.owner.post(f"/v1/runs/{run}/confirm"))["status"] == "open"
    assert ok(account.agent.propose("dear", "5", run=run))["reason"] == "price_changed"
    assert ok(account.owner.post(f"/v1/runs/{run}/skip"))["status"] == "skipped"

    assert account.agent.reaches("dear", "cancelled")["reason"] == "mandate"
    assert account.paid(bank) == []


def test_lists_page_and_keep_similar_names_apart(account):
    account.add_agent("ops-2")
    for name, agent in (("coffee", "ops"), ("coffee-2", "ops-2"), ("tea", "ops")):
        ok(account.owner.put(f"/v1/mandates/{name}", {**IN_STOCK, "agent": agent}))
    for report, value in enumerate(("in", "out", "in")):
        ok(signal(account.owner, str(report), value))

    def listed(api, path, field):
        return [each[field] for each in api.items(path, limit=1)]

    assert listed(account.agent, "/v1/mandates", "id") == ["coffee", "tea"]
    assert listed(account.agent, "/v1/runs", "mandate") == ["coffee", "tea"] * 2
    assert listed(account.agent, f"{PATH}/runs", "mandate") == ["coffee"] * 2
    assert len(listed(account.owner, "/v1/runs", "id")) == 6


def test_each_role_does_only_its_part(account, stack):
    run = f"/v1/runs/{open_a_run(account)}"
    reporter, auditor, approver = map(account.add_token, ("reporter", "auditor", "approver"))
    other_agent, stranger = account.add_agent("other"), Account(stack).owner
    reads = (PATH, f"{PATH}/runs", run)
    writes = [f"{PATH}/{verb}" for verb in ("suspend", "resume", "revoke")]
    writes += [f"{run}/confirm", f"{run}/skip"]

    for api in (account.agent, reporter, auditor, approver):
        assert api.put(PATH, IN_STOCK).status_code == 403
        assert {api.post(path).status_code for path in writes} == {403}
        assert signal(api, "again").status_code == (200 if api is reporter else 403)
    for api, status in (
        *((account.agent, 200), (auditor, 200), (reporter, 403), (approver, 403)),
        *((other_agent, 404), (stranger, 404)),
    ):
        assert {api.get(path).status_code for path in reads} == {status}
    assert {stranger.post(path).status_code for path in writes} == {404}
    assert other_agent.items("/v1/runs") == other_agent.items("/v1/mandates") == []


def test_bad_input_names_its_field_and_changes_nothing(account):
    mandates = [
        ("schedule", {"schedule": None}),
        ("schedule", {"when": IN_STOCK["when"]}),
        ("schedule.cron", {"schedule": {**DAILY, "cron": "at ten"}}),
        ("schedule.monthly", {"schedule": {"monthly": 32, "time": "09:00", "timezone": "UTC"}}),
        ("schedule.timezone", {"schedule": {**DAILY, "timezone": "Amsterdam"}}),
        ("when.op", {"schedule": None, "when": {**IN_STOCK["when"], "op": "lt"}}),
        ("when.value", {"schedule": None, "when": {**IN_STOCK["when"], "op": "lte"}}),
        *(("per_run", {"per_run": amount}) for amount in (6, "0", "6.001")),
        ("currency", {"currency": "EURO"}),
        ("payees", {"payees": []}),
        ("agent", {"agent": "nobody"}),
        ("funding", {"funding": ["missing"]}),
        ("purpose", {"purpose": " "}),
        ("expected_amount", {"tolerance_percent": 5}),
        ("tolerance_percent", {"expected_amount": "4", "tolerance_percent": -1}),
        ("valid_until", {"valid_until": "2020-01-01T00:00:00Z"}),
        ("run_ttl_s", {"run_ttl_s": 0}),
        ("totl", {"totl": "5"}),
    ]
    refusals = [
        (field, account.owner.put(PATH, {**COFFEE, "schedule": DAILY, **change}))
        for field, change in mandates
    ]
    refusals += [("value", signal(account.owner, "a", value)) for value in (49.9, "x" * 257)]
    refusals.append(("id", signal(account.owner, "a b")))

    for field, response in refusals:
        assert (response.status_code, response.json().get("field")) == (422, field), response.text
    assert account.owner.items("/v1/mandates") == account.events("signal_reported") == []


def test_text_at_the_limit_is_kept_whole(account):
    text = "\N{HOT BEVERAGE}" * 256
    ok(account.owner.put(PATH, {**COFFEE, "when": {**IN_STOCK["when"], "value": text}}))
    ok(signal(account.owner, "a", text))

    assert len(account.agent.items("/v1/runs")) == 1
