"""Which ledger holds each shard, as the consumer group has it."""

import struct
import warnings
from typing import Any

from confluent_kafka.admin import AdminClient


def shards_by_member(kafka: str, group: str, timeout_s: float) -> dict[str, list[int]]:
    """Empty unless the group is stable. A member's ID begins with its seat's."""
    admin = AdminClient({"bootstrap.servers": kafka, "log_level": 0})
    # Its successor, `describe_consumer_groups`, aborts the process if it times out while the
    # coordinator is being found (librdkafka issue 4605).
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        groups: list[Any] = admin.list_groups(group, timeout=timeout_s)
    stable = (each for each in groups if each.state == "Stable")
    return {member.id: _partitions(member.assignment) for each in stable for member in each.members}


def _partitions(assignment: bytes) -> list[int]:
    """The consumer protocol's: a version, then at most one topic here, with its partitions."""
    if not assignment or struct.unpack_from(">i", assignment, 2) == (0,):
        return []
    (name_length,) = struct.unpack_from(">h", assignment, 6)
    (count,) = struct.unpack_from(">i", assignment, 8 + name_length)
    return sorted(struct.unpack_from(f">{count}i", assignment, 12 + name_length))
