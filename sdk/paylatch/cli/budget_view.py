"""An agent's or an account's budget, as a person reads it."""

from operator import itemgetter

from paylatch.cli import output
from paylatch.cli.delegation import print_delegation
from paylatch_common.http import Json


def print_budget(budget: Json) -> None:
    _print_currency(budget)
    for other in budget.get("other_currencies", ()):
        output.say("")
        _print_currency(other)
    if origins := budget.get("origins"):
        output.say("")
        output.print_fields({"May buy from": origins})
    if delegation := budget.get("delegation"):
        output.heading("Of the agent's budget above, this token may spend only")
        print_delegation(delegation)


def _print_currency(budget: Json) -> None:
    figures = itemgetter("limit", "used", "remaining", "resets_at")
    output.print_rows(
        (budget["currency"], "Limit", "Used", "Remaining", "Resets"),
        ((window, *figures(budget[window])) for window in ("daily", "monthly")),
    )
    output.say(
        f"The day's use includes {budget['reserved']} that is reserved and not yet sent.", "dim"
    )
    if scheduled := budget.get("scheduled"):
        output.say("")
        output.print_rows(("Day", f"Scheduled, {budget['currency']}"), scheduled.items())
