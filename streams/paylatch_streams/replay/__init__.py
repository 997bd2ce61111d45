"""Runs a journal through the core again."""
