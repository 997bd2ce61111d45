"""ISO 20022 reason codes as plain advice."""

import re
from collections.abc import Sequence
from typing import Final

_MAX_REASON: Final = 256
_DUPLICATE_CODE: Final = re.compile(r"AM05|DUPL|DU0[0-9]")
# Some banks give only NARR and say it in words.
_DUPLICATE_WORDS: Final = re.compile(
    r"dupli[ck]|doublon|doppel|already (been )?(exist|process|receiv|submit|sent|paid|used)",
    re.IGNORECASE,
)
_ADVICE: Final = {
    code: advice
    for codes, advice in {
        "AC01 AC03": "the account number is wrong; check the IBAN with the payee",
        "AC02": "the bank does not know the paying account; check the funding source",
        "AC04 AC07": "the account is closed; ask the payee for another IBAN",
        "AC06": "the account is blocked; ask the bank, or the payee for another IBAN",
        "AG01": "the account does not allow this transfer; ask the payee for another IBAN",
        "AB05 AB06 TM01": "the payee's bank did not answer in time; make a new payment later",
        "AB07 AB08 AG10 AG11": "a bank on the way is offline; make a new payment later",
        "AB09 AB10": "a bank on the way had an error; make a new payment later",
        "AM02 AM14 AM23": "the amount is above a bank's limit; ask the bank to raise it",
        "AM04": "the account lacks the funds; top it up and make a new payment",
        "BE01": "the name does not match the account; check the payee's name",
        "BE04 RR02 RR03": "a name or an address is missing; ask the bank which it needs",
        "CNOR": "the payee's bank takes no instant transfers; use another rail",
        "DNOR": "the paying bank sends no instant transfers; ask it to enable them",
        "FF01 AG02": "the bank cannot use the file; ask it about pain.001.001.09 with INST",
        "FOCR": "the payment was recalled",
        "MD07": "the account's holder has died",
        "MS02": "the payee refused it; ask them why",
        "MS03": "the bank gave no reason; ask it",
        "RC01": "a BIC is wrong; check debtor_bic",
        "RR01 RR04": "a regulation stopped it; ask the bank",
    }.items()
    for code in codes.split()
}


def signals_duplicate(codes: Sequence[str], words: str) -> bool:
    return any(map(_DUPLICATE_CODE.fullmatch, codes)) or bool(_DUPLICATE_WORDS.search(words))


def explain(codes: Sequence[str], words: str = "") -> str:
    """Advice for the first code that has some, or else the bank's own words."""
    for code in codes:
        if code in _ADVICE:
            return f"{code}: {_ADVICE[code]}"
    said = " ".join([*(code for code in codes if code != "NARR"), *words.split()])
    reason = f"the bank says: {said}" if said else "the bank gave no reason; ask it"
    return "".join(filter(str.isprintable, reason))[:_MAX_REASON]
