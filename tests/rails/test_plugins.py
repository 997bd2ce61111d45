"""A third party's kind of rail, installed as any package is."""

import sys

import pytest

from paylatch_services.rails import load_rails
from tests.cli.terminal import ok

PACKAGE = """
from pydantic import Field
from msgspec.structs import replace
from paylatch_services.rails import Answer, Rail, RailSettings, Secret

class Vouchers(Rail):
    async def probe(self):
        return Answer("not_found")

    async def prepare(self, order):
        return Answer("prepared", "v-1")

    async def send(self, order, not_after_ms):
        return Answer("pending")

    async def inquire(self, order):
        return Answer("succeeded", order.prepared_id, order.amount_minor, order.currency)

class VoucherSettings(RailSettings):
    has_refunds = False
    token: Secret = Field(description="give the shop's token")

    def open(self, name):
        rail = Vouchers()
        rail.profile = replace(self.profile(name), prepares=True)
        return rail
"""
ENTRY_POINTS = """
[paylatch.rails]
voucher = acme_vouchers:VoucherSettings
absent = acme_absent:Settings
mistaken = acme_vouchers:Vouchers
"""


@pytest.fixture
def rails_file(tmp_path, monkeypatch):
    (tmp_path / "acme_vouchers.py").write_text(PACKAGE)
    (info := tmp_path / "acme_vouchers-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme-vouchers\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(ENTRY_POINTS)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path / "rails.yaml"
    sys.modules.pop("acme_vouchers", None)


def test_a_third_partys_kind_loads_and_pays(rails_file):
    rails_file.write_text("shop: {kind: voucher, token: abc, inquire_after_s: 0}")
    terms = ("--source", "a", "--destination", "b", "--currency", "JPY", "--amount", "80")

    steps = ok("rail", "try", "shop", "--rails", rails_file, *terms, "--yes").splitlines()

    assert steps[1] == "payment: prepare -> prepared, v-1"
    assert steps[3:] == ["payment: inquire -> succeeded, v-1, 80 JPY", "The rail paid 80 JPY."]


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("voucher", "'token' is missing; give the shop's token"),
        ("vouchr", 'set it to .*"alipay" or .*"voucher"'),
        ("absent", "kind 'absent' cannot be loaded: No module named 'acme_absent'"),
        ("mistaken", "acme_vouchers:Vouchers is not a RailSettings"),
    ],
)
def test_a_mistake_in_a_third_partys_kind_is_named(rails_file, kind, message):
    rails_file.write_text(f"shop: {{kind: {kind}}}")
    with pytest.raises(ValueError, match=message):
        load_rails(rails_file)
