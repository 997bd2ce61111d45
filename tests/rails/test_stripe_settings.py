"""What is checked before Stripe hears of it: settings, parties and amounts."""

import subprocess
import sys
from contextlib import nullcontext
from itertools import product

import pytest

from paylatch_schemas.money import DECIMALS
from paylatch_services.rails import ForgedCallback, load_rails
from paylatch_services.rails.stripe.amounts import from_stripe, to_stripe


@pytest.fixture
def rails_file(tmp_path):
    def write(**fields):
        fields = {"kind": "stripe", "api_key": "sk_test_1", "url": "http://127.0.0.1:1", **fields}
        path = tmp_path / "rails.yaml"
        path.write_text("cards:\n" + "".join(f"  {k}: {v}\n" for k, v in fields.items()))
        return path

    return write


@pytest.fixture
def rail(rails_file):
    return load_rails(rails_file())["cards"].open("cards")


def test_payments_are_fenced_and_refunds_rest_on_a_key_for_a_day(rail):
    payments, refunds = rail.profile, rail.profile.refunds

    assert (payments.prepares, payments.can_fence, payments.key_retention_ms) == (True, True, 0)
    assert (refunds.prepares, refunds.can_fence) == (False, False)
    assert refunds.key_retention_ms == 86_400_000


@pytest.mark.parametrize(
    ("fields", "fix"),
    [
        ({"api_key": "pk_test_hidden"}, "sk_"),
        ({"webhook_secret": "sk_test_hidden"}, "whsec_"),
        ({"url": "http://stripe.invalid"}, "use https://"),
    ],
)
def test_a_mistake_names_its_fix_and_no_secret(rails_file, fields, fix):
    with pytest.raises(ValueError, match=fix) as raised:
        load_rails(rails_file(**fields))

    assert "hidden" not in str(raised.value)


def test_reading_the_settings_does_not_import_the_sdk():
    code = "import sys, paylatch_services.rails.stripe.settings; print('stripe' in sys.modules)"

    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_without_a_webhook_secret_no_callback_is_believed(rail):
    with pytest.raises(ForgedCallback, match="no webhook_secret"):
        rail.read_callback({}, b"{}")


def test_parties_are_respelled_or_refused_with_the_fix(rail):
    assert rail.check_source(" cus_1 / pm_2\n") == "cus_1/pm_2"
    assert rail.check_destination(" acct_1 ") == "acct_1"
    for source in ("cus_1", "pm_2/cus_1", "cus_1/4242424242424242"):
        with pytest.raises(ValueError, match=r"write cus_\.\.\./pm_"):
            rail.check_source(source)
    for address in ("", "NL02ABNA0123456789", "acct_1&amount=1"):
        with pytest.raises(ValueError, match="write acct_"):
            rail.check_destination(address)


def test_every_currency_comes_back_exactly_or_is_refused():
    refused = set()
    for currency in DECIMALS:
        try:
            assert from_stripe(to_stripe(1200, currency), currency) == 1200
        except ValueError:
            refused.add(currency)

    assert refused == {"UGX", "IQD", "LYD", "CLF", "UYI", "UYW", "USDC"}


def test_a_fraction_of_a_krona_is_not_rounded():
    with pytest.raises(ValueError, match="no such amount"):
        from_stripe(8050, "ISK")


def test_the_limits_refuse_exactly_the_amounts_that_cannot_be_put_in_stripes_unit(rail):
    limits = rail.limits()
    steps = {each.currency: each.step_minor for each in limits.amounts}
    for currency, amount_minor in product(DECIMALS, (1200, 1210, 1211)):
        is_known = currency not in limits.refused_currencies
        is_carried = is_known and amount_minor % steps.get(currency, 1) == 0
        with nullcontext() if is_carried else pytest.raises(ValueError, match=currency):
            to_stripe(amount_minor, currency)
