"""Payments and their totals as spreadsheets. `actions` is the way in."""
