"""Kafka plumbing that every role shares."""
