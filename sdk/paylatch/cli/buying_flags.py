"""Reads the flags that say where an agent may buy, and in which other currencies."""

from collections.abc import Sequence
from typing import Final

from paylatch.cli.arguments import given
from paylatch_common.errors import PaylatchError
from paylatch_common.http import Json
from paylatch_schemas.documents.policy import POLICY_FIELDS
from paylatch_schemas.origins import spell_origin, spell_recipient

Origin = str | Json

_CAPS: Final = [name for name in POLICY_FIELDS["other_currencies"].parts if name != "currency"]
_EXAMPLE: Final = "USDC:per-payment=0.05,daily=2"


def read_origin(text: str) -> Origin:
    """`ORIGIN`, or `ORIGIN=ADDRESS` to pin the recipient."""
    origin, is_pinned, recipient = text.partition("=")
    try:
        origin = spell_origin(origin)
        return {"origin": origin, "recipient": spell_recipient(recipient)} if is_pinned else origin
    except ValueError as error:
        raise PaylatchError(f"{text!r} is no origin: {error}.") from None


def _origin_of(entry: Origin) -> str:
    return entry if isinstance(entry, str) else entry["origin"]


def edited_origins(
    origins: Sequence[Origin], added: Sequence[str], removed: Sequence[str]
) -> list[Origin]:
    """An origin that is removed without an address goes with all its pins."""
    kept = list(origins)
    for text in removed:
        gone = read_origin(text)
        if not (matches := [entry for entry in kept if gone in (entry, _origin_of(entry))]):
            listed = ", ".join(map(_origin_of, origins)) or "empty"
            raise PaylatchError(f"{text!r} is not on the list: {listed}.")
        kept = [entry for entry in kept if entry not in matches]
    return kept + [entry for entry in map(read_origin, added) if entry not in kept]


def with_budgets(budgets: Sequence[Json], typed: Sequence[str]) -> list[Json]:
    """Caps that are not named stay, and `none` removes one."""
    by_currency = {budget["currency"]: budget for budget in budgets}
    for text in typed:
        budget = _read_budget(text)
        currency = budget["currency"]
        by_currency[currency] = given(**by_currency.get(currency, {}) | budget)
        if "per_payment" not in by_currency[currency]:
            raise PaylatchError(f"{currency} needs a cap on one payment, as in {_EXAMPLE}.")
    return list(by_currency.values())


def without_budgets(budgets: Sequence[Json], removed: Sequence[str]) -> list[Json]:
    codes, listed = [code.upper() for code in removed], [each["currency"] for each in budgets]
    for code in codes:
        if code not in listed:
            others = ", ".join(listed) or "none"
            raise PaylatchError(f"{code!r} is not among the other currencies: {others}.")
    return [budget for budget in budgets if budget["currency"] not in codes]


def _read_budget(text: str) -> Json:
    currency, _, caps = text.partition(":")
    budget: Json = {"currency": currency.strip().upper()}
    for cap in caps.split(","):
        name, _, amount = (part.strip() for part in cap.partition("="))
        field = name.replace("-", "_")
        if field not in _CAPS or field in budget or not amount:
            names = ", ".join(each.replace("_", "-") for each in _CAPS)
            raise PaylatchError(
                f"--other-currency {text!r}: write it as {_EXAMPLE}, with a point for decimals, "
                f"and each cap once. The caps are {names}."
            )
        budget[field] = None if amount.lower() == "none" else amount
    return budget
