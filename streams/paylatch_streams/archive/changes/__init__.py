"""Who changed a payee, an agent, a mandate or the account, and what each person signed."""
