"""Watches the public topics, raises alerts, and asks for pauses."""
