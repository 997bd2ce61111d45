"""Tells of the journal's facts: signed notices to webhooks, and emails to people."""
