"""Watches the public topics. Only `app` and `transport` need Faust."""
