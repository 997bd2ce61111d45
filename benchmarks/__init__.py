"""Measurements. Run one from the checkout: `python -m benchmarks.NAME`."""
