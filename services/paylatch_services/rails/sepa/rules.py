"""What SEPA accepts in a transfer. Each check raises ValueError with the fix."""

import re
import unicodedata
from typing import Final

from schwifty import IBAN
from schwifty.exceptions import InvalidChecksumDigits, SchwiftyException

from paylatch_schemas.money import format_money

MAX_NAME: Final = 70
MAX_REFERENCE: Final = 140
_MAX_MINOR: Final = 999_999_999_99
_FOREIGN: Final = re.compile(r"[^A-Za-z0-9 /?:().,'+-]")
# Those that do not decompose into a plain letter and an accent.
_PLAIN_FORMS: Final = str.maketrans(
    {"ß": "ss", "Æ": "AE", "æ": "ae", "Œ": "OE", "œ": "oe", "Þ": "TH", "þ": "th"}
    | dict(zip("ØøŁłĐđÐðĦħ\u0131&\u2019\u2013", "OoLlDdDdHhi+'-", strict=True))
)


def spell_iban(text: str) -> str:
    try:
        iban = IBAN(re.sub(r"^\s*IBAN:?", "", text, flags=re.IGNORECASE))
    except InvalidChecksumDigits:
        raise ValueError("the IBAN's check digits do not match; look for a typing error") from None
    except (SchwiftyException, ValueError):
        raise ValueError("this is not an IBAN; give one such as DE89370400440532013000") from None
    if not iban.in_sepa_zone:
        raise ValueError(f"an IBAN in {iban.country_code} is outside SEPA; use another rail")
    return str(iban)


def spell_text(text: str, what: str, limit: int) -> str:
    """Drops accents. Nothing is cut or left out, because that could change who or what is paid."""
    letters = (each for each in unicodedata.normalize("NFD", text) if not _is_accent(each))
    plain = " ".join("".join(letters).translate(_PLAIN_FORMS).split())
    if foreign := _FOREIGN.search(plain):
        raise ValueError(
            f"{what} holds {foreign[0]!r}, which SEPA does not carry; "
            "use Latin letters, digits, spaces and / - ? : ( ) . , ' +"
        )
    if not 0 < len(plain) <= limit:
        raise ValueError(f"{what} has {len(plain)} characters; SEPA takes 1 to {limit}")
    return plain


def check_amount(amount_minor: int, currency: str) -> None:
    if currency != "EUR":
        raise ValueError(f"SEPA carries only EUR; pay {currency} over another rail")
    if not 0 < amount_minor <= _MAX_MINOR:
        raise ValueError(f"SEPA carries 0.01 to {format_money(_MAX_MINOR, 'EUR')}; split it")


def _is_accent(character: str) -> bool:
    return "\u0300" <= character <= "\u036f"
