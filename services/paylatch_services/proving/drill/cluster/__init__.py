"""The drill on three brokers, with two ledgers, gateways and settlers."""
