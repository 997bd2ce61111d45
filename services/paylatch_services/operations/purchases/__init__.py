"""Buying over HTTP 402: the gateway reads the offer, and carries the signature to the seller."""
