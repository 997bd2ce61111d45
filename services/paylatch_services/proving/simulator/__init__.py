"""A seeded, deterministic simulation of the core, the settlers and the rails. Start at `world`."""
