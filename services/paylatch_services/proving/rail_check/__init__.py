"""Learns from the outside which guarantees an HTTP rail keeps."""
