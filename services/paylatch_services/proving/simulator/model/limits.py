"""What a policy allows in one currency, and at which sellers, worked out from the manual."""

from urllib.parse import urlsplit

from msgspec.structs import replace

from paylatch_schemas.policy import Budget, Policy
from paylatch_schemas.purchases import Purchase


def limits_in(policy: Policy, currency: str) -> Policy | Budget | None:
    if currency == policy.currency:
        return policy
    budget = next((each for each in policy.other_currencies if each.currency == currency), None)
    if budget and budget.approval_above_minor is None and policy.approval_above_minor == 0:
        return replace(budget, approval_above_minor=0)
    return budget


def allows_seller(policy: Policy, purchase: Purchase) -> bool:
    entries = [each for each in policy.origins if covers(each.origin, purchase.origin)]
    pins = [each.recipient for each in entries if each.recipient is not None]
    return purchase.recipient in pins if pins else bool(entries)


def covers(entry: str, origin: str) -> bool:
    listed, asked = urlsplit(entry), urlsplit(origin)
    labels = asked.netloc.split(".")
    wildcards = {".".join(["*", *labels[start:]]) for start in range(1, len(labels))}
    return listed.scheme == asked.scheme and listed.netloc in {asked.netloc, *wildcards}
