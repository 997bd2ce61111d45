"""Schemathesis against the live gateway: no 5xx, and every answer as /openapi.json describes it.

Generated input rarely names anything real, so each case is also grafted onto a valid request.
FUZZ_EXAMPLES sets how many are generated for each route, of valid and of invalid input.
"""

import json
import os
from collections import Counter

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_headers_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.system.api import ok
from tests.system.role_table import PROVIDER, ROUTES
from tests.system.world import NARROW_ROLES, open_world
from tests.waiting import eventually

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "3"))
CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_headers_conformance,
    response_schema_conformance,
]
RELIED_ON = {"owner", "first", "dana", "ops", *NARROW_ROLES}
STARTS_A_PROCESS = {
    "POST /v1/agents/{id}/backtest",
    "GET /v1/exports/payments",
    "GET /v1/exports/totals",
}
MAY_GET_THE_AGENT_PAUSED = "POST /v1/payments"


@pytest.fixture(scope="module")
def world(stack):
    with open_world(stack) as opened:
        yield opened


@pytest.fixture(scope="module")
def schema(stack, world):
    loaded = schemathesis.openapi.from_dict(ok(world.owner.get("/openapi.json")))
    loaded.config.update(base_url=stack.url)
    loaded.config.generation.update(with_security_parameters=False)  # Or it drops the token.
    return loaded


@pytest.fixture(scope="module")
def session():
    with requests.Session() as opened:
        opened.trust_env = False
        yield opened


@pytest.fixture(scope="module")
def statuses():
    counted = Counter()
    yield counted
    print(f"\n{counted.total()} requests, by status: {dict(sorted(counted.items()))}")


def generate(operation):
    cases = []
    takes_input = operation.path_parameters or operation.query or operation.body
    for mode in GenerationMode if takes_input else ():

        @settings(
            max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
        )
        @given(operation.as_strategy(generation_mode=mode))
        def collect(case):
            cases.append(case)

        collect()
    return cases


def valid_case(operation, call):
    names = [part.strip("{}") for part in operation.path.split("/") if part.startswith("{")]
    body = {} if call.body is None else {"body": call.body, "media_type": "application/json"}
    ids = dict(zip(names, call.ids, strict=True))
    return operation.Case(path_parameters=ids, query=dict(call.query), **body)


def graft(case, valid, turn):
    """The valid request, with the generated query and one generated field."""
    body = {}
    if isinstance(case.body, dict) and case.body and isinstance(valid.body, dict):
        field = list(case.body)[turn % len(case.body)]
        body = {"body": {**valid.body, field: case.body[field]}, "media_type": "application/json"}
    elif isinstance(valid.body, dict):
        body = {"body": valid.body, "media_type": "application/json"}
    query = {**valid.query, **(case.query or {})}
    return case.operation.Case(path_parameters=dict(valid.path_parameters), query=query, **body)


def confine(case, valid, route, world):
    """Keeps a generated request from other hosts, other accounts and this test's own tokens."""
    if route == "PUT /v1/webhooks/{id}":
        case.body = {**(case.body if isinstance(case.body, dict) else {}), "url": world.closed_url}
    if route == "POST /v1/fetch" and isinstance(case.body, dict) and "url" in case.body:
        case.body["url"] = world.free_fetch()["url"]
    if "/accounts/{id}" in route:
        case.path_parameters["id"] = valid.path_parameters["id"]
    if route == "POST /v1/accounts" and isinstance(case.body, dict) and "id" in case.body:
        case.body["id"] = f"{world.account.id}-{case.body['id']}"
    if route.endswith(("/rotate", "/revoke")):
        for name, value in case.path_parameters.items():
            if str(value) in RELIED_ON:
                case.path_parameters[name] = world.name()


@pytest.mark.parametrize("route", sorted(ROUTES, key=MAY_GET_THE_AGENT_PAUSED.__eq__))
def test_no_server_error_and_no_schema_violation(route, world, schema, session, statuses):
    method, path = route.split()
    row, operation = ROUTES[route], schema[path][method]
    caller = world.callers.get(row.who.split()[0], world.agent)

    def send(case):
        confine(case, valid, route, world)
        headers = {"Authorization": f"Bearer {caller.token}"}
        if row.who == PROVIDER and isinstance(case.body, dict):
            headers |= world.signature_of_bank(json.dumps(case.body))

        def answered():  # A busy machine may cause a 503, which a client repeats.
            response = case.call(session=session, headers=headers, timeout=70)
            statuses[response.status_code] += 1
            return [response] if response.status_code != 503 else None

        [response] = eventually(answered, 20)
        case.validate_response(response, checks=CHECKS)
        assert row.who == PROVIDER or response.status_code not in (401, 403), response.text
        return response

    try:
        valid = valid_case(operation, row.call(world))
        response = send(valid)
        assert response.status_code in (200, 201), response.text
        for turn, case in enumerate(generate(operation)):
            if route not in STARTS_A_PROCESS or turn % 6 == 5:
                send(graft(case, valid, turn))
            send(case)
    finally:
        row.undo(world)
