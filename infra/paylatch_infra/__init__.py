"""Fetches and supervises a local Kafka and Redis. Private to Paylatch."""
