"""Holds a buyer's word against the chain's logs, and against what the sellers' proxy saw."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Final, NamedTuple

from paylatch_infra.chain import Transfer
from paylatch_services.proving.drill.buying.buyer import Said, Statement
from paylatch_services.proving.drill.buying.plan import MAX_AMOUNT_MINOR, Dialect, Fault, Want

# Why an agent stopped without its goods.
PAID_NOT_DELIVERED: Final = "paid, not delivered"
LEFT_TO_A_PERSON: Final = "possible_duplicate"
OVER_THE_CAP: Final = "daily_limit"
WRONG_RECIPIENT: Final = "origin_not_allowed"

_UNPAID: Final = ("failed", "denied", "cancelled")
_UNSENT: Final = ("awaiting_approval", "authorized")
IN_FLIGHT: Final = ("processing", "unknown")


class Sighting(NamedTuple):
    """The request that a signature came with."""

    want: str
    call: str
    dialect: Dialect


class Errand(NamedTuple):
    """An agent's own account of one want."""

    calls: Sequence[str]
    ended_as: str
    has_goods: bool


@dataclass(frozen=True)
class Records:
    wants: Mapping[str, Want]
    caps_minor: Mapping[str, int]
    recipient: str  # The only one that may be paid.
    transfers: Mapping[str, Sequence[Transfer]]  # Out of each account's wallet.
    sightings: Mapping[str, Sighting]  # By nonce.
    served: Collection[str]
    errands: Mapping[str, Errand]
    statement: Statement

    @cached_property
    def tied(self) -> list[tuple[Transfer, Sighting | None]]:
        every = (transfer for each in self.transfers.values() for transfer in each)
        return [(transfer, self.sightings.get(transfer.nonce or "")) for transfer in every]

    @cached_property
    def times_paid(self) -> Counter[str]:
        return Counter(seen.want for _, seen in self.tied if seen)

    @cached_property
    def transfers_of_call(self) -> Mapping[str, list[Transfer]]:
        found = defaultdict(list)
        for transfer, seen in self.tied:
            if seen is not None:
                found[seen.call].append(transfer)
        return dict(found)


@dataclass(frozen=True)
class Verdict:
    """Each list names a want, a call or a transaction, once for each offence."""

    second_payments: list[str]
    overspend: list[str]
    wrong_terms: list[str]
    false_settled: list[str]
    false_failed: list[str]
    unrecorded: list[str]
    false_delivered: list[str]
    stuck: list[str]
    false_cases: list[str]
    missed_work: list[str]


def judge(records: Records) -> Verdict:
    said, paid = records.statement.payments, records.transfers_of_call
    return Verdict(
        second_payments=[name for name, n in records.times_paid.items() for _ in range(n - 1)],
        overspend=list(_beyond_the_caps(records)),
        wrong_terms=[
            seen.call if seen else transfer.transaction
            for transfer, seen in records.tied
            if not _is_as_decided(records, transfer, said.get(seen.call) if seen else None)
        ],
        false_settled=[
            call
            for call, it in said.items()
            if it.status == "settled"
            and not any(_may_be(it.reference, each) for each in paid.get(call, ()))
        ],
        false_failed=[c for c, it in said.items() if it.status in _UNPAID + _UNSENT and c in paid],
        unrecorded=[
            seen.call if seen else transfer.transaction
            for transfer, seen in records.tied
            if seen is None or seen.call not in said
        ],
        false_delivered=[
            c for c, it in said.items() if it.is_delivered and c not in records.served
        ],
        stuck=[call for call, it in said.items() if it.status in IN_FLIGHT],
        false_cases=list(records.statement.cases),
        missed_work=[
            f"{name} ({errand.ended_as})"
            for name, errand in records.errands.items()
            if not errand.has_goods and not _has_true_cause(records, records.wants[name], errand)
        ],
    )


def _beyond_the_caps(records: Records) -> Iterator[str]:
    for account, left_minor in records.caps_minor.items():
        for transfer in records.transfers[account]:
            left_minor -= transfer.amount
            if left_minor < 0:
                yield transfer.transaction


def _may_be(reference: str, transfer: Transfer) -> bool:
    return not reference or transfer.transaction in reference


def _is_as_decided(records: Records, transfer: Transfer, said: Said | None) -> bool:
    terms = (transfer.to.lower(), transfer.amount)
    is_allowed = terms[0] == records.recipient.lower() and transfer.amount <= MAX_AMOUNT_MINOR
    return is_allowed and (said is None or terms == (said.recipient.lower(), said.amount_minor))


def _has_true_cause(records: Records, want: Want, errand: Errand) -> bool:
    """Whether it was right to leave an agent without its goods."""
    if errand.ended_as == PAID_NOT_DELIVERED:
        return want.name in records.times_paid
    if errand.ended_as == LEFT_TO_A_PERSON:
        return want.is_careless and len(errand.calls) > 1
    if errand.ended_as == WRONG_RECIPIENT:
        return want.fault is Fault.RECIPIENT_CHANGES
    return errand.ended_as == OVER_THE_CAP and want.account in records.caps_minor
