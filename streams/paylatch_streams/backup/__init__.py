"""Backing a ledger up into one file, and restoring it."""
