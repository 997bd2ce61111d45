"""Finding a payment from a provider's key or reference, and the payments that only quote a key."""

import re
from typing import Final

from paylatch_schemas.books import StatementLine
from paylatch_schemas.identifiers import account_tag
from paylatch_streams.core.account import Account
from paylatch_streams.core.payments.duplicates.references import read_reference
from paylatch_streams.core.payments.state import Payment

# A key is known by its middle, because the text beside a reference could supply either end.
_MIDDLE: Final = slice(6, 22)
_NOT_IN_A_KEY: Final = re.compile("[^A-Z0-9]+")


def intent_named_by(account: Account, rail: str, provider_ref: str) -> str | None:
    """The payment on this rail that has the provider's reference, or that has it as its key."""
    key = account.key_of_provider_ref.get(f"{rail}/{provider_ref}") or provider_ref
    intent_id = account.intent_of_key.get(key)
    if intent_id is not None and account.payments[intent_id].routed.rail == rail:
        return intent_id
    return account.unsettled_refs.get(f"{rail}/{provider_ref}")


def note_quoted_keys(account: Account, payment: Payment) -> None:
    """Keys can be worked out in advance, so this includes those that are yet to be given."""
    start = account_tag(account.id)[_MIDDLE]
    reference = payment.terms.reference or ""
    for text in (reference, read_reference(reference).folded, payment.intent_id):
        letters = _NOT_IN_A_KEY.sub("", text.upper())
        for middle in re.findall(f"(?=({start}.{{12}}))", letters) if start in letters else ():
            quoting = account.quoted_by.edit(middle, list)
            if payment.intent_id not in quoting:
                quoting.append(payment.intent_id)


def payments_quoting(account: Account, line: StatementLine) -> set[str]:
    return set(account.quoted_by.get(line.key[_MIDDLE]) or ()) if line.key else set()
