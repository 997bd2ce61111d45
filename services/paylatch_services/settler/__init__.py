"""The settler: takes jobs from the ledger, calls the rails and reports what they said."""
