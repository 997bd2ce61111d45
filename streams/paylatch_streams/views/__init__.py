"""Caches of the journal for readers. They decide nothing, and rebuild when lost."""
