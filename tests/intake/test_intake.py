import json

from paylatch_schemas import avro
from tests.intake.producer import Key, as_avro, as_json
from tests.system.api import Account, ok

UNAUTHENTICATED = {"outcome": "rejected", "cause": "unauthenticated"}


def test_json_and_avro_are_paid_from_any_partition_and_answered_under_their_keys(
    platform, account, bank
):
    evidence = {"instruction": "Pay Nord", "tool_calls": ["lookup(88)"]}
    for partition, (name, encode) in enumerate({"json": as_json, "avro": as_avro}.items()):
        intent = platform.intent(name, description="Fracht für März", evidence=evidence)
        platform.send(encode(intent), key=b"\xff" + name.encode(), partition=partition)

    accepted = {"outcome": "accepted", "account": account.id, "status": "authorized"}
    assert sorted(platform.answers(), key=lambda answer: answer["key"]) == [
        accepted | {"intent_id": "avro", "key": b"\xffavro"},
        accepted | {"intent_id": "json", "key": b"\xffjson"},
    ]
    for name in ("json", "avro"):
        assert account.agent.reaches(name, "settled")["description"] == "Fracht für März"
    assert account.paid(bank) == ["avro", "json"]


def test_a_decided_intent_is_accepted_with_its_status_and_reason(platform, account, bank):
    platform.send(as_json(platform.intent("big", "150.01")))
    platform.send(as_json(platform.intent("ask", "120.00")))
    platform.send(as_json(platform.intent("old", expires_at="2020-01-01T00:00:00Z")))
    assert [(each["outcome"], each["status"], each["reason"]) for each in platform.answers()] == [
        ("accepted", "denied", "per_payment_limit"),
        ("accepted", "awaiting_approval", "approval_threshold"),
        ("accepted", "denied", "expired"),
    ]
    assert account.paid(bank) == []


def test_the_same_intent_by_kafka_http_and_mcp_is_one_payment(platform, account, bank):
    assert platform.ask(as_avro(platform.intent("inv", "10")))["outcome"] == "accepted"
    assert account.agent.propose("inv", "10.00").headers["Idempotent-Replayed"] == "true"
    terms = {"payee": "nord", "amount": "10.0", "currency": "EUR", "reference": "inv"}
    call = {"name": "propose_payment", "arguments": {"intent_id": "inv", **terms}}
    by_mcp = account.agent.request(
        "POST",
        "/mcp",
        {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call},
        headers={"Accept": "application/json, text/event-stream"},
    )
    assert ok(by_mcp)["result"]["structuredContent"]["intent_id"] == "inv"
    account.agent.reaches("inv", "settled")

    platform.send(as_json(platform.intent("inv")))
    platform.send(as_json(platform.intent("inv", "11.00")))
    about = {"account": account.id, "intent_id": "inv"}
    assert platform.answers() == [
        about | {"outcome": "replayed", "status": "settled"},
        about | {"outcome": "conflict", "cause": "intent_conflict"},
    ]
    assert len(account.events("payment_proposed")) == 1
    assert account.paid(bank) == ["inv"]


def test_a_rejection_does_not_say_what_exists(stack, platform, account, bank):
    account.add_agent("other")
    others, strangers, revoked = Key(account, "other"), Key(Account(stack)), Key(account)
    first = as_json(platform.intent("first"))
    assert platform.ask(first, revoked.headers(first))["outcome"] == "accepted"
    account.agent.reaches("first", "settled")
    ok(account.owner.post(f"/v1/agents/ops/keys/{revoked.id}/revoke"))

    value = as_json(platform.intent("x"))
    signed = platform.key.headers(value)
    platform.send(as_json(platform.intent("x", account="nobody")))
    platform.send(as_json(platform.intent("x", agent="nobody")))
    platform.send(as_json(platform.intent("x", agent="other")))
    platform.send(value.replace(b"10.00", b"90.00"), signed)
    platform.send(value[:-1] + b', "metadata": {"team": "other"}}', signed)
    for key_id in ("unknown", "first", others.id):  # `first` is the agent's bearer token.
        platform.send(value, signed | {"key-id": key_id})
    for key in (others, strangers, revoked):
        platform.send(value, key.headers(value))
    platform.send(first, revoked.headers(first))

    assert platform.answers() == [UNAUTHENTICATED] * 12
    assert len(account.events("payment_proposed")) == 1
    assert account.paid(bank) == ["first"]


def test_bad_records_are_rejected_by_cause_and_block_nothing(platform, account, bank):
    def changed(encode=as_json, **fields):
        return encode(platform.intent("bad", **fields))

    good, header = changed(), b"\xc3\x01" + avro.latest("intent").fingerprint
    vast = b"\xfe" + b"\xff" * 8 + b"\x01"  # 2**63 - 1, as Avro writes a length.
    no_calls = changed(as_avro, evidence={"tool_calls": []})
    bad_values = [
        (None, "unreadable", None),
        (b"", "unreadable", None),
        (b"\xff\xfe", "unreadable", None),
        (b"[" * 50_000, "unreadable", None),
        (good[:-1] + b', "amount": "1"}', "unreadable", None),
        (b"\xc3\x01" + bytes(20), "unreadable", None),
        (changed(as_avro)[:-3], "unreadable", None),
        (header + vast, "unreadable", None),
        (header + b"\x09abc", "unreadable", None),
        (header + b"\xff" * 1000, "unreadable", None),
        (no_calls[:-5] + vast, "unreadable", None),  # Four nulls follow the array's length.
        (changed(as_avro, metadata={})[:-1] + vast, "unreadable", None),
        (changed(as_avro, confidence=float("nan")), "unreadable", None),
        (b"[]", "invalid_input", None),
        (changed(expires_at=None), "invalid_input", "expires_at"),
        (changed(amount=10), "invalid_input", "amount"),
        (changed(as_avro, amount="10.001"), "invalid_input", "amount"),
        (changed(as_avro, account="a/b"), "invalid_input", "account"),
        (changed(as_avro, capture="later"), "invalid_input", "capture"),
        (changed(as_avro, execute_at="Friday"), "invalid_input", "execute_at"),
        (changed(execute_at="2099-01-01T00:00:00Z"), "invalid_input", "expires_at"),
        (changed(as_avro, metadata={"Jane Doe": "x" * 257}), "invalid_input", "metadata"),
        (changed(delegation="trip"), "invalid_input", None),
        (changed(**{"Jane Doe, 1 High St": 1}), "invalid_input", None),
        (changed(description="x" * 70_000), "too_large", None),
        (changed(as_avro, description="\0" * 60_000), "too_large", None),
    ]
    signed = platform.key.headers(good)
    bad_headers = [
        {},
        {"key-id": signed["key-id"]},
        signed | {"signature": "not base64"},
        signed | {"key-id": b"\xff"},
        signed | {"key-id": None},
        [*signed.items(), ("key-id", "second")],
    ]
    for value, _, _ in bad_values:
        platform.send(value)
    for headers in bad_headers:
        platform.send(good, headers)
    platform.send(good, key=b"k" * 900_000)
    platform.send(as_json(platform.intent("good")))

    *rejections, last = platform.answers()
    assert [(each["cause"], each.get("field")) for each in rejections] == [
        *((cause, field) for _, cause, field in bad_values),
        *[("unsigned", None)] * len(bad_headers),
        ("too_large", None),
    ]
    assert {each["outcome"] for each in rejections} == {"rejected"}
    assert {name for each in rejections for name in each} == {"outcome", "cause", "field"}
    assert last["outcome"] == "accepted"
    account.agent.reaches("good", "settled")
    assert account.paid(bank) == ["good"]


def test_header_names_that_are_not_utf8_block_nothing(platform):
    platform.send_with_header_name(b"\xff", as_json(platform.intent("bad")), times=30)
    platform.send(as_json(platform.intent("good")))
    assert [each.get("cause") for each in platform.answers()] == ["unsigned"] * 30 + [None]


def test_one_partition_is_decided_in_order(platform, account):
    account.add_agent("bulk", daily="30.00")
    key, names = Key(account, "bulk"), [f"n-{number}" for number in range(60)]
    for name in names:
        value = as_avro(platform.intent(name, agent="bulk"))
        platform.send(value, key.headers(value))

    assert [each["status"] for each in platform.answers()] == ["authorized"] * 3 + ["denied"] * 57
    assert [event["intent_id"] for event in account.events("payment_proposed")] == names
    actors = [json.loads(line)["actor"] for line in account.export().splitlines()]
    assert actors.count(f"agent:bulk/{key.id}") == len(names)
