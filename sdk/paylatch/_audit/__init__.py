"""Verifies an exported journal offline, trusting nothing but the file."""

from paylatch._audit.chain import BadJournal, Verified, verify

__all__ = ["BadJournal", "Verified", "verify"]
