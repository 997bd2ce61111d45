"""What the test bank's client raises."""


class SandboxError(Exception):
    """The bank refused a control request."""
