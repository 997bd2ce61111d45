"""What a replay has to tell an auditor."""

from typing import Final, Literal, NamedTuple

MOST_LISTED: Final = 1000

Kind = Literal[
    "decision_differs",
    "send_without_authority",
    "unjustified",
    "wrong_actor",
    "backdated",
    "other_rules",
    "missing_event",
    "extra_event",
    "altered_event",
    "view_differs",
]


class Finding(NamedTuple):
    kind: Kind
    seq: int | None
    intent_id: str | None
    detail: str


class Findings:
    """Counts all, and keeps the first."""

    def __init__(self) -> None:
        self.count = 0
        self.listed: list[Finding] = []

    def add(self, finding: Finding) -> None:
        self.count += 1
        if self.count <= MOST_LISTED:
            self.listed.append(finding)


class Tally(NamedTuple):
    """How much of a copy was compared, and how much of it is merely behind the journal."""

    compared: int
    behind: int
    behind_since_seq: int | None
