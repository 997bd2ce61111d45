"""The three kinds of bank. Each has one rail and one account, both named after it."""

from dataclasses import dataclass
from typing import Final

from paylatch_services.sandbox.books import BankRules

# Long enough to outlast a broker restart, and short enough to expire within a run.
KEY_RETENTION_S: Final = 90
LATE_COMMIT_S: Final = 8


@dataclass(frozen=True)
class Kind:
    name: str
    key_retention_s: int
    can_cancel: bool

    @property
    def allows_recovery(self) -> bool:
        return self.can_cancel or self.key_retention_s > 0

    @property
    def rules(self) -> BankRules:
        # A bank that enforced the deadline would stop every late commit by itself.
        return BankRules(self.key_retention_s * 1000, self.can_cancel, enforces_deadline=False)

    def rail(self, url: str, secret: str) -> dict[str, object]:
        return {
            "kind": "http",
            "url": url,
            "secret": secret,
            "key_retention_s": self.key_retention_s,
            "can_cancel": self.can_cancel,
            "timeout_s": 2,
            "inquire_after_s": 1,
            "case_after_s": 10,
        }


KEEPS_KEYS: Final = Kind("keeps-keys", KEY_RETENTION_S, can_cancel=False)
ONLY_CANCELS: Final = Kind("only-cancels", 0, can_cancel=True)
NEITHER: Final = Kind("neither", 0, can_cancel=False)
KINDS: Final = (KEEPS_KEYS, ONLY_CANCELS, NEITHER)
