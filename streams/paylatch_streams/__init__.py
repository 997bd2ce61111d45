"""The ledger and everything else that follows the journal. Private to Paylatch."""

import sys
from contextlib import suppress

# If structlog finds Rich, it loads megabytes of it, for a format that no role uses.
if "rich" not in sys.modules:
    sys.modules["rich"] = None  # type: ignore[assignment]
    with suppress(ImportError):  # The base install, which replays exports, has none.
        import structlog  # noqa: F401
    del sys.modules["rich"]
