"""A seeded, deterministic simulation of the core, the settlers and the banks. Start at `world`."""
