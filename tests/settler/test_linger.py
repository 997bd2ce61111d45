"""A report that holds a signature must not wait for others to travel with."""

from paylatch_services.rails.http import HttpSettings
from paylatch_services.rails.x402.settings import X402Settings
from paylatch_services.settler.service import LINGER_MS, linger_ms

NOWHERE = "http://127.0.0.1:9"  # Nothing is called.


def test_only_a_settler_without_a_wallet_gathers_its_reports():
    bank = HttpSettings(kind="http", url=NOWHERE, secret="s" * 32).open("bank")
    wallets = {"main": "1" * 64}
    chain = X402Settings(kind="x402", network="base", rpc_url=NOWHERE, wallets=wallets).open("base")

    assert linger_ms({"bank": bank}) == LINGER_MS > 0
    assert linger_ms({"bank": bank, "base": chain}) == 0
