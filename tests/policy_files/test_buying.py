"""Origins and other currencies: as people type them, and as a diff judges them."""

import json
from itertools import combinations, product
from math import inf

import pytest

from paylatch_common.errors import PaylatchError
from paylatch_common.policy_files import policy_json, read_policy
from paylatch_common.policy_files.changes import changes
from paylatch_schemas.documents.loosening import more_origins
from paylatch_schemas.documents.policy import PolicyDocument
from paylatch_schemas.origins import allowed_origins, is_listed, pinned_recipients

A, B, C = ("0x" + digit.rjust(40, "0") for digit in "123")
BASE = "currency: JPY\nper_payment: 500\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "policy").write_text(BASE + text)
        return policy_json(read_policy(tmp_path / "policy"))

    return read


def test_nothing_needs_quotes_and_amounts_are_in_their_entrys_currency(read):
    policy = read(
        "origins:\n"
        "  - https://*.Example.org:443/\n"
        f"  - {{origin: http://127.0.0.1:8402, recipient: {A}}}\n"
        "other_currencies:\n"
        "  - {per_payment: 0.01, daily: 1.250, currency: usdc}\n"
    )

    pinned = {"origin": "http://127.0.0.1:8402", "recipient": A}
    assert (policy["payees"], policy["origins"]) == ([], ["https://*.example.org", pinned])
    assert policy["other_currencies"] == [
        {"currency": "USDC", "per_payment": "0.010000", "daily": "1.250000"}
    ]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("- https://a.com\n- https://b.com/v1", "line 5: origins: write a scheme, a host"),
        ("- *.example.org", "line 4: not valid JSON or YAML; write an origin with its scheme"),
        ("- origin: https://a.com\n  recipient: 0x12", "line 5: origins.recipient: write an"),
        (f"- origin: https://a.com\nrecipient: {A}", "line 5: recipient: unknown field; indent"),
        ("- origin: https://a.com\n  recipient:", "line 5: origins.recipient: is left empty"),
    ],
)
def test_a_mistake_in_an_origin_names_its_line(read, text, error):
    with pytest.raises(PaylatchError, match=error):
        read(f"origins:\n{text}")


@pytest.mark.parametrize(
    ("currency", "amount", "error"),
    [
        ("EUR", "1.500", "is ambiguous"),
        ("USDC", "0,001", "has a comma; write 0.001"),
        ("USDC", "0.0000001", "is too precise; USDC has 6 decimals"),
        ("USDC", "1e-3", "is not an amount"),
    ],
)
def test_a_mistake_in_a_budget_names_its_line(read, currency, amount, error):
    with pytest.raises(PaylatchError, match=f"line 6: other_currencies.per_payment: .* {error}"):
        read(f"payees: []\nother_currencies:\n- currency: {currency}\n  per_payment: {amount}")


def test_origins_loosen_exactly_when_some_recipient_somewhere_becomes_payable():
    patterns = ("https://*.x.org", "https://*.a.x.org", "https://a.x.org", "https://b.a.x.org")
    entries = [*patterns, *({"origin": p, "recipient": to} for p in patterns for to in (A, B))]
    hosts = ("x.org", "a.x.org", "z.x.org", "b.a.x.org", "z.a.x.org", "z.b.a.x.org")

    def payable(written):
        allowed = allowed_origins(written)
        return {
            (origin, recipient)
            for origin, recipient in product((f"https://{host}" for host in hosts), (A, B, C))
            if is_listed(allowed, origin)
            and recipient in (pinned_recipients(allowed, origin) or (recipient,))
        }

    lists = [(list(each), payable(each)) for n in range(3) for each in combinations(entries, n)]
    for (old, was), (new, now) in product(lists, repeat=2):
        assert more_origins(old, new) == bool(now - was), (old, new)


@pytest.mark.parametrize("own", [{}, {"new_payee_cap": "5"}, {"approval_above": "0"}])
def test_budgets_loosen_exactly_when_a_limit_that_the_ledger_applies_rises(own):
    names = ("per_payment", "daily", "approval_above", "new_payee_cap")
    values = product(("1", "2"), (None, "2"), (None, "1"), (None, "0", "1"))
    budgets = [[], *([{"currency": "USDC", **dict(zip(names, v, strict=True))}] for v in values)]
    base = {"currency": "EUR", "per_payment": "9", "payees": [], **own}
    documents = [PolicyDocument.model_validate(base | {"other_currencies": b}) for b in budgets]

    def limits(document):
        applied = document.to_policy().in_currency("USDC")
        caps = (getattr(applied, f"{name}_minor") for name in names)
        return [-1 if applied.currency != "USDC" else inf if c is None else c for c in caps]

    judged = [(policy_json(document), limits(document)) for document in documents]
    for (old, was), (new, now) in product(judged, repeat=2):
        rises = any(after > before for before, after in zip(was, now, strict=True))
        assert any(c.may_loosen for c in changes(old, new)) == rises, json.dumps([old, new])
