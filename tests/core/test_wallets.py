"""A wallet's transfers, held against the journal."""

import pytest
from msgspec.structs import replace

from paylatch_common.audit import verify
from paylatch_common.books.reading import read_books
from paylatch_schemas import commands as c
from paylatch_schemas.books import WalletTransfer
from paylatch_schemas.operator_acts import RECONCILER, operator_act
from paylatch_schemas.purchases import nonce_of_key
from paylatch_schemas.settling import Wallet
from paylatch_streams.core.refusals import Refusal
from paylatch_streams.core.wallets.watches import restore_seq_of, watches_of
from tests.core.harness import FUNDING, HOUR, MINUTE, OPERATOR, bearer, refusal
from tests.core.purchases import NONCE, OTHER_TILL, TILL, Shop
from tests.core.test_restoring import restore
from tests.replay.journals import replayed, save

MAIN = Wallet("main", 8453, "0x" + "c" * 40, "0x" + "d" * 40)
NEXT = replace(MAIN, address="0x" + "e" * 40)
PRICE = 100_000


@pytest.fixture
def shop():
    shop = Shop.ready()
    shop.rail = replace(shop.rail, wallets=(MAIN,))
    shop.advance(HOUR)
    shop.do(c.WatchWallet("wallet", MAIN), OPERATOR)
    return shop


def transfer(shop, nonce=None, **changes):
    made = WalletTransfer(f"0x{shop.now_ms}:1", TILL, PRICE, "USDC", shop.now_ms // 1000, nonce)
    return replace(made, **changes)


def book(shop, seen, wallet=MAIN):
    return shop.do(c.ReconcileTransfer("wallet", wallet, seen), OPERATOR).appended


def note_read(shop, wallet=MAIN, restore_seq=None):
    seq = restore_seq_of(shop.account) if restore_seq is None else restore_seq
    shop.do(c.NoteWalletRead("wallet", wallet, shop.now_ms // 1000, seq, 60), OPERATOR)


def strays(shop):
    return [each.case.cause for each in shop.account.unmatched_lines.values()]


def uncovered(shop):
    return set(shop.account.setup.restore.uncovered_from)


def signed(shop, nonce=None):
    """The nonce of purchase a, whose signature is out."""
    shop.fetch("a", nonce=nonce)
    key = shop.release_signature().order.key
    return nonce or nonce_of_key(key)


@pytest.mark.parametrize("sellers_nonce", [None, NONCE])
def test_a_transfer_settles_its_purchase_before_any_inquiry_and_is_booked_once(shop, sellers_nonce):
    seen = transfer(shop, signed(shop, sellers_nonce))

    assert (book(shop, seen), book(shop, seen)) == (True, False)

    assert (shop.status("a"), shop.case("a"), strays(shop)) == ("settled", None, [])
    assert (shop.payment("a").provider_ref, shop.payment("a").awaits_line) == (
        seen.reference,
        False,
    )


@pytest.mark.parametrize("nonce", [None, NONCE, nonce_of_key("A" * 32)])
def test_a_foreign_transfer_opens_one_case_even_from_before_the_watch_began(shop, nonce):
    seen = transfer(shop, nonce, time_s=(shop.now_ms - 59 * MINUTE) // 1000)

    assert (book(shop, seen), book(shop, seen)) == (True, False)

    assert (strays(shop), shop.balances()["suspense"]) == (["foreign_transfer"], PRICE)


@pytest.mark.parametrize("other", [{"recipient": OTHER_TILL}, {"amount_minor": PRICE + 1}])
def test_a_purchases_nonce_does_not_cover_for_other_terms(shop, other):
    book(shop, transfer(shop, signed(shop), **other))

    assert (shop.status("a"), strays(shop)) == ("processing", ["foreign_transfer"])


def test_a_transfer_is_no_case_before_the_account_had_the_wallet_or_after(shop):
    assert not book(shop, transfer(shop, time_s=(shop.now_ms - 61 * MINUTE) // 1000))
    nonce = signed(shop)
    shop.do(c.SetFunding(FUNDING), OPERATOR)
    shop.advance(2000)

    assert not book(shop, transfer(shop))
    assert book(shop, transfer(shop, nonce))
    assert (shop.status("a"), strays(shop)) == ("settled", [])


def test_a_new_key_ends_the_old_wallets_watch_once_its_signatures_have_expired(shop):
    shop.rail = replace(shop.rail, wallets=(NEXT,))
    nonce = signed(shop)
    shop.advance(MINUTE)

    assert shop.payment("a").order.wallet == NEXT
    assert not book(shop, transfer(shop, nonce))  # The old wallet is emptied.
    assert book(shop, transfer(shop, nonce), NEXT)
    shop.advance(10 * MINUTE)
    note_read(shop)
    assert [each.is_over for each in watches_of(shop.account, "wallet")] == [True, False]


def test_a_purchase_that_the_chain_lacks_can_be_found_unpaid_once_the_chain_is_read(shop):
    shop.buy("a")
    shop.do(c.FlagMissing("a"), OPERATOR)
    with pytest.raises(Refusal, match="proved paid"):
        shop.finding("a", "not_paid")

    shop.advance(MINUTE)
    note_read(shop)

    assert shop.close_case(shop.finding("a", "not_paid")).refused is None
    assert shop.status("a") == "failed: found_not_paid"


def test_a_restore_is_covered_only_by_a_reading_that_began_after_it_and_outlasts_a_signature(shop):
    restore(shop, shop.seq)
    shop.advance(MINUTE)
    note_read(shop)
    shop.advance(MINUTE)
    note_read(shop, restore_seq=0)
    assert uncovered(shop) == {"main", "wallet"}

    note_read(shop)

    assert uncovered(shop) == {"main"}


def test_a_lost_purchase_is_not_bought_again(shop):
    backed_up = shop.seq
    seen = transfer(shop, signed(shop))
    restore(shop, backed_up)

    book(shop, seen)

    assert strays(shop) == ["unknown_to_us"]
    assert refusal(shop.send(shop.purchase("a"), bearer("ops"))) == "paid_before_restore"


def test_a_lookup_names_the_wallet_that_lost_entries_would_have_paid_from(shop):
    restore(shop, shop.seq)
    shop.do(c.WatchWallet("wallet", NEXT), OPERATOR)
    shop.fetch("a")

    assert shop.next_job().order.wallet == MAIN


def test_a_foreign_transfer_counts_as_lost_spending_only_until_the_restore_is_covered(shop):
    restore(shop, shop.seq)
    book(shop, transfer(shop, NONCE))
    shop.advance(2 * MINUTE)
    note_read(shop)
    book(shop, transfer(shop))

    assert list(shop.account.lost_spend["USDC"].values()) == [PRICE]


@pytest.mark.slow
def test_a_journal_with_a_wallet_is_verified_decided_alike_and_lists_no_act_of_the_operator(
    shop, tmp_path
):
    seq, reconciler = shop.seq, c.Caller("operator", RECONCILER)
    for seen in (transfer(shop, signed(shop)), transfer(shop, reference="0xthief:0")):
        shop.do(c.ReconcileTransfer("wallet", MAIN, seen), reconciler)
    shop.do(c.NoteWalletRead("wallet", MAIN, shop.now_ms // 1000, 0, 60), reconciler)

    verify(shop.lines)

    assert replayed("--file", save(tmp_path, shop.lines), "--redecide")["findings"] == []
    assert len(list(read_books(shop.lines).bookings())) == 2
    assert {operator_act(entry) for entry in shop.entries[seq:]} == {None}
    shop.do(c.SetFunding(FUNDING), reconciler)
    assert operator_act(shop.entries[-1]) == "set_funding"


def test_a_reopened_account_does_not_answer_for_its_wallet_while_it_was_closed(shop):
    shop.do(c.CloseAccount(), OPERATOR)
    shop.advance(24 * HOUR)
    note_read(shop)
    sweep = transfer(shop)
    shop.advance(HOUR)

    shop.do(c.ReopenAccount(), OPERATOR)
    shop.do(c.WatchWallet("wallet", MAIN), OPERATOR)

    assert (book(shop, sweep), strays(shop)) == (False, [])
    assert (book(shop, transfer(shop)), strays(shop)) == (True, ["foreign_transfer"])
