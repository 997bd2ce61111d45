"""The server's part of the command line."""

import paylatch_streams  # noqa: F401  # It must be the first to import structlog.
