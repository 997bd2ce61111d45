"""The ledger process: the only writer of the journal."""
