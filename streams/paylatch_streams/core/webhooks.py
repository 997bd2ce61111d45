"""Where an account's notices go."""

from typing import Final

from paylatch_schemas import commands, events
from paylatch_schemas.events import Event
from paylatch_streams.core.account import Account
from paylatch_streams.core.context import Context, Refusal, find_agent, not_found

MAX_WEBHOOKS: Final = 20


def set_webhook(account: Account, command: commands.SetWebhook, context: Context) -> list[Event]:
    if command.terms.agent is not None:
        find_agent(account, command.terms.agent)
    if existing := account.webhooks.get(command.webhook):
        context.should_write(f"Webhook {existing.id!r}", existing.changed_seq, already_so=False)
    others = [w for w in account.webhooks.values() if not w.removed and w.id != command.webhook]
    if len(others) >= MAX_WEBHOOKS:
        detail = f"An account can have {MAX_WEBHOOKS} webhooks. Remove one first."
        raise Refusal("conflict", "too_many", detail)
    return [events.WebhookSet(command.webhook, command.terms)]


def remove_webhook(account: Account, command: commands.RemoveWebhook, _: Context) -> list[Event]:
    if account.webhooks.get(command.webhook) is None:
        raise not_found("webhook", command.webhook)
    return [events.WebhookRemoved(command.webhook)]
