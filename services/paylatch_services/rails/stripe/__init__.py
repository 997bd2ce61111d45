"""The Stripe rail: a saved payment method pays our own account or a connected one."""
