"""Policies and intents as people and agents write them, checked at the edge."""
