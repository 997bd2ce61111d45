"""Posts signed notices of the journal's facts to the webhooks that owners have set."""
