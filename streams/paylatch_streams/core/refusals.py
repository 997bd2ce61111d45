"""How a command that cannot apply is refused."""

from typing import Literal

from paylatch_schemas.money import decimals

RefusalKind = Literal[
    "invalid", "unauthenticated", "forbidden", "not_found", "conflict", "stale", "too_many",
    "upstream",
]  # fmt: skip


class Refusal(Exception):
    """The command changes nothing. A denied payment is not a refusal: it is an event."""

    def __init__(self, kind: RefusalKind, code: str, detail: str, field: str | None = None) -> None:
        super().__init__(detail)
        self.kind = kind
        self.code = code
        self.detail = detail
        self.field = field


def not_found(what: str, name: str) -> Refusal:
    return Refusal("not_found", "not_found", f"There is no {what} {name!r}. Check the ID.")


def retired(what: str, name: str) -> Refusal:
    return Refusal("conflict", "retired", f"The {what} {name!r} is retired. Use another ID.")


def invalid(field: str, detail: str) -> Refusal:
    return Refusal("invalid", "invalid_input", f"{field}: {detail}", field)


def intent_conflict(intent_id: str) -> Refusal:
    return Refusal(
        "invalid",
        "intent_conflict",
        f"Intent ID {intent_id!r} is taken, with other terms. Nothing was changed. Retry the "
        "first request exactly to get its status; use a new ID only for a different payment.",
        "intent_id",
    )


def check_currency(currency: str) -> None:
    try:
        decimals(currency)
    except ValueError as error:
        raise invalid("currency", str(error)) from None
