"""Signs transfers (EIP-3009). Only the settler and `doctor` load this module, or see a key."""

import re
import sys
from typing import Final

from eth_account import Account
from eth_account.messages import SignableMessage, encode_typed_data

from paylatch_services.rails.settings import LateSecret, Mistake
from paylatch_services.rails.wallet import SignedTransfer
from paylatch_services.rails.x402.token import ZERO_ADDRESS, Token

# Importing eth-account raises Python's limit to 100,000, which is more than the stack holds. Deeply
# nested JSON from any provider could then crash the settler, where it should raise an error.
_USUAL_RECURSION_LIMIT: Final = 1000
sys.setrecursionlimit(_USUAL_RECURSION_LIMIT)

_CURVE_ORDER: Final = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141
_TYPES: Final = {
    "TransferWithAuthorization": [
        {"name": "from", "type": "address"},
        {"name": "to", "type": "address"},
        {"name": "value", "type": "uint256"},
        {"name": "validAfter", "type": "uint256"},
        {"name": "validBefore", "type": "uint256"},
        {"name": "nonce", "type": "bytes32"},
    ]
}


class Signer:
    def __init__(self, key: LateSecret) -> None:
        """Raises Mistake if the key cannot be read, or is none."""
        digits = key.fetch().removeprefix("0x")
        if not (re.fullmatch(r"[0-9a-fA-F]{64}", digits) and 0 < int(digits, 16) < _CURVE_ORDER):
            raise Mistake("it is not a private key; give 64 hex digits, with or without 0x")
        self._account = Account.from_key(digits)
        self.address: str = self._account.address

    def sign(
        self, token: Token, recipient: str, amount_minor: int, nonce: str, valid_before_s: int
    ) -> SignedTransfer:
        message = authorization(token, self.address, recipient, amount_minor, nonce, valid_before_s)
        signature = self._account.sign_message(message).signature.to_0x_hex()
        return SignedTransfer(self.address, nonce, valid_before_s, signature)


def authorization(
    token: Token,
    payer: str,
    recipient: str,
    amount_minor: int,
    nonce: str,
    valid_before_s: int,
    valid_after_s: int = 0,
) -> SignableMessage:
    domain = {
        "name": token.name,
        "version": token.version,
        "chainId": token.chain_id,
        "verifyingContract": token.address,
    }
    fields = {
        "from": payer,
        "to": recipient,
        "value": amount_minor,
        "validAfter": valid_after_s,
        "validBefore": valid_before_s,
        "nonce": bytes.fromhex(nonce[2:]),
    }
    return encode_typed_data(domain, _TYPES, fields)


def domain_separator(token: Token) -> int:
    """What the token's contract must hold, if it is to accept our signatures."""
    any_message = authorization(token, ZERO_ADDRESS, ZERO_ADDRESS, 0, "0x" + "0" * 64, 0)
    return int.from_bytes(any_message.header)
