"""Paylatch's speed beside PostgreSQL's, in one run. docs/performance.md has the method."""
