"""The web console: server-rendered pages over the same commands as the API."""
