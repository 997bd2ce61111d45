"""SEPA Instant by files: pain.001 goes out, and pain.002 and camt.054 come back."""
