"""The ledger and everything else that follows the journal. Private to Paylatch."""

import sys

# If structlog finds Rich, it loads megabytes of it, for a format that no role uses.
if "rich" not in sys.modules:
    sys.modules["rich"] = None  # type: ignore[assignment]
    try:
        import structlog  # noqa: F401
    finally:
        del sys.modules["rich"]
