"""What each role may do in Redis."""

from collections.abc import Mapping
from typing import Final

_READS: Final = "+@connection +@transaction +@read"

# As rules of Redis's ACLs. `default` is a person's.
REDIS_RIGHTS: Final[Mapping[str, str]] = {
    "default": "~* +@all -@admin",
    "gateway": (
        f"~paylatch[/:]* {_READS} -@dangerous (~paylatch:*:purchases:* +set +incrby +del) "
        "(~paylatch:*:drafts* +set +lpush +ltrim +expire)"
    ),
    "views": f"~paylatch/* {_READS} +@write -@dangerous",
    "watch": f"~paylatch:*:watch:* {_READS} +@write -@dangerous",
    "notify": f"~paylatch:*:webhooks:* {_READS} +@write -@dangerous",
}
