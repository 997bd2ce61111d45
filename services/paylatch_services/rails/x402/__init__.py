"""Pays sellers who answer HTTP 402, by x402 or MPP, with USDC on an EVM chain."""
