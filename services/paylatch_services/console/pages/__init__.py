"""One module for each part of the console. Each has a `router`, which the app finds."""
