"""The Standard Webhooks key of a rail's secret."""

from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook


def webhook_for(secret: str) -> Webhook:
    """A secret that is not base64 is still a good bearer token, and signs with its own bytes."""
    try:
        return Webhook(secret)
    except (ValueError, EmptyWebhookSecretError):
        return Webhook(secret.encode())
