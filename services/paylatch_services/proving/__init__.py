"""Evidence that the promises hold: a simulator, a drill, and a check of a rail."""
