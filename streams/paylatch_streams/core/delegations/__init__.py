"""Budgets that agents hand down, each with tokens of its own."""
