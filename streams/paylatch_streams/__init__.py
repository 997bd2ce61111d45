"""The ledger and everything else that follows the journal. Private to Paylatch."""
