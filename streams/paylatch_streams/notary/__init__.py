"""Signs a checkpoint of each account's journal, and never two that disagree."""
