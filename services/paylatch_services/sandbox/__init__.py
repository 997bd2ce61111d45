"""The test bank: a pure model of a payout service and its faults, and a server around it."""
