"""Whether a purchase was delivered, in the words that commands, explanations and receipts share."""


def delivery_in_words(*, is_paid: bool, delivered: bool | None, status: int | None) -> str:
    """`delivered` is None until a gateway has reported on the paid request."""
    if delivered is None:
        return "Paid, and no delivery is recorded." if is_paid else "No delivery is recorded."
    verdict = "Delivered" if delivered else "Paid but not delivered" if is_paid else "Not delivered"
    answer = f"the seller answered HTTP {status}" if status else "no whole response came"
    return f"{verdict}: {answer}."
