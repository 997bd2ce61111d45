"""The wallets that funding sources stand for."""
