"""A user's situation as the journal holds it: names in clear, values only as keyed digests."""

import hmac
from collections.abc import Mapping
from typing import Literal

from paylatch_schemas.record import Digest, Id, Label, Record, sha256_hex

Delivery = Literal["apply", "advisory", "discard"]


class FieldDigest(Record, frozen=True):
    name: Label
    digest: Digest


class Situation(Record, frozen=True):
    """Digests can be compared only under the same key, which lives in the attachments."""

    key_id: Digest
    fields: tuple[FieldDigest, ...]

    @classmethod
    def of(cls, key: str, values: Mapping[str, str]) -> "Situation":
        def digest(name: str) -> str:
            return hmac.digest(key.encode(), f"{name}\0{values[name]}".encode(), "sha256").hex()

        fields = tuple(FieldDigest(name, digest(name)) for name in sorted(values))
        return cls(sha256_hex(key.encode()), fields)


class TaskTerms(Record, frozen=True):
    agent: Id
    context: Id
    cosmetic: tuple[Label, ...] = ()
    invalidating: tuple[Label, ...] = ()
    supersedes: Id | None = None


class FieldChange(Record, frozen=True):
    name: str
    change: Literal["changed", "added", "removed", "unknown"]
    weight: Literal["cosmetic", "invalidating", "other"]


class Ruling(Record, frozen=True):
    """Whether a task's result still fits the user's situation, and why."""

    delivery: Delivery
    changes: tuple[FieldChange, ...] = ()
    superseded_by: str | None = None
    withdrawn: bool = False
