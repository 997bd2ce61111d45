"""Derives the public topics from the committed journal."""
