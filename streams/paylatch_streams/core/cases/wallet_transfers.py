"""What a transfer out of a wallet proves. The chain is the wallet's statement."""

from typing import Final

from paylatch_schemas import commands, events
from paylatch_schemas.books import StatementLine, WalletTransfer
from paylatch_schemas.events import Event, StrayCause
from paylatch_schemas.identifiers import account_tag, tag_of_provider_key
from paylatch_schemas.payments import Route
from paylatch_schemas.purchases import key_in_nonce
from paylatch_streams.core.account import Account
from paylatch_streams.core.cases.matching import Match, booked_before, is_unmatched_again
from paylatch_streams.core.cases.reconciling import book_line, unmatched_line
from paylatch_streams.core.declarations import APPLY, Command
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.payments.orders import key_of
from paylatch_streams.core.payments.purchases import nonce_key
from paylatch_streams.core.wallets.state import WalletWatch
from paylatch_streams.core.wallets.watches import find_watch


def purchase_paid_by(
    account: Account, watch: WalletWatch, transfer: WalletTransfer
) -> Match | None:
    """Whoever has the key can choose a nonce, so the amount and the recipient must be ours too."""
    if transfer.nonce is None:
        return None
    if key := key_in_nonce(transfer.nonce):
        intent_id = account.intent_of_key.get(key)
    else:
        route = Route(watch.funding, watch.rail, watch.wallet.name, transfer.recipient)
        intent_id = account.intent_of_nonce.get(nonce_key(route, transfer.nonce))
    if intent_id is None:
        return None
    payment = account.payments[intent_id]
    terms, signer = payment.terms, payment.order and payment.order.wallet
    if terms.purchase is None or (signer and not watch.is_of(signer)):
        return None
    asked = (terms.purchase.recipient, terms.amount_minor, terms.currency)
    if asked != (transfer.recipient, transfer.amount_minor, transfer.currency):
        return None
    return Match(payment, key or payment.paid_key or key_of(account, payment))


def has_key_of(account: Account, transfer: WalletTransfer) -> bool:
    key = key_in_nonce(transfer.nonce) if transfer.nonce else None
    return tag_of_provider_key(key or "") == account_tag(account.id)


def is_news(account: Account, watch: WalletWatch, transfer: WalletTransfer) -> bool:
    """Whether it happened while the account had the wallet, and is not yet in the books."""
    if _was_stray(account, transfer):
        return False
    if (match := purchase_paid_by(account, watch, transfer)) is not None:
        return booked_before(match, _line(account, transfer, match.key)) is None
    return watch.spans(transfer.time_s)


def reconcile_transfer(
    account: Account, command: commands.ReconcileTransfer, envelope: Envelope
) -> list[Event]:
    watch, transfer = find_watch(account, command.funding, command.wallet), command.transfer
    if not is_news(account, watch, transfer):
        return []
    if (match := purchase_paid_by(account, watch, transfer)) is not None:
        return book_line(account, match, _line(account, transfer, match.key), envelope.now_ms)
    line = _stray_line(account, transfer)
    cause: StrayCause = "foreign_transfer" if line.key == transfer.reference else "unknown_to_us"
    return [unmatched_line(account, line, command.funding, cause, envelope.now_ms)]


def _was_stray(account: Account, transfer: WalletTransfer) -> bool:
    keys = (transfer.reference, key_in_nonce(transfer.nonce) if transfer.nonce else None)
    return any(is_unmatched_again(account, _line(account, transfer, key)) for key in keys)


def _stray_line(account: Account, transfer: WalletTransfer) -> StatementLine:
    """Under a key that a restore may have lost, or else under its place on the chain."""
    key = key_in_nonce(transfer.nonce) if transfer.nonce else None
    is_lost = has_key_of(account, transfer) and not account.intent_of_key.get(key or "")
    return _line(account, transfer, key if is_lost else transfer.reference)


def _line(account: Account, transfer: WalletTransfer, key: str | None) -> StatementLine:
    return StatementLine(
        "debit",
        transfer.amount_minor,
        transfer.currency,
        account.today(transfer.time_s * 1000),
        key,
        provider_ref=transfer.reference,
        bank_ref=transfer.reference,
        recipient=transfer.recipient,
    )


COMMANDS: Final = (
    Command(commands.ReconcileTransfer, reconcile_transfer, roles={"operator"},
            emits=(events.StatementLineBooked, events.MovementBooked, events.StrayLineFound,
                   events.EvidenceRecorded, events.OutcomeUnknown, events.PaymentSettled,
                   events.CaseOpened, events.CaseClosed), when_late=APPLY, is_stop=False),
)  # fmt: skip
