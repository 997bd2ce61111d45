"""Verifies an exported journal offline, against a head or a checkpoint that was kept earlier."""

from paylatch._audit.chain import BadJournal, Verified, verify

__all__ = ["BadJournal", "Verified", "verify"]
