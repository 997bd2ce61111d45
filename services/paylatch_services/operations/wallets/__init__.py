"""Reconciles each wallet against its chain, so that money cannot leave it unnoticed."""
