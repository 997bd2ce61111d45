"""The ledger's answers. They are sent only after the commit, and may be lost."""

from typing import Final

import msgspec
from msgspec.structs import replace

from paylatch_schemas.settling import Job
from paylatch_streams.core.engine.snapshots import Snapshot
from paylatch_streams.core.envelope import Authority
from paylatch_streams.core.mandates.state import Mandate
from paylatch_streams.core.payments.state import MOST_ATTEMPTS
from paylatch_streams.core.refusals import RefusalKind
from paylatch_streams.core.settlement.settlers import RailStatuses

# A reply is one Kafka record, of at most a megabyte.
MOST_JOBS_IN_A_REPLY: Final = 256
_MOST_OBSERVATIONS: Final = 2 * MOST_ATTEMPTS


class Refused(msgspec.Struct, omit_defaults=True):
    kind: RefusalKind
    code: str
    detail: str
    field: str | None = None


class Reply(msgspec.Struct, omit_defaults=True):
    request_id: str
    account: str | None = None
    seq: int = 0  # The account's latest entry, as of this answer.
    appended: bool = False  # False for an idempotent replay, even on a token's first use.
    refused: Refused | None = None
    snapshot: Snapshot | None = None
    jobs: tuple[Job, ...] = ()
    # In the answer to a ping. The encoded name stays, since gateways are upgraded before ledgers.
    rail_statuses: RailStatuses | None = msgspec.field(default=None, name="attendance")
    stalls: tuple[str, ...] = ()  # In the answer to a ping.
    obstacle: str | None = None  # In the answer to a ping: why it takes no proposal yet.
    role: Authority | None = None  # In the answer to `Identify`.
    mandate: Mandate | None = None  # In the answer to a suspension, without its runs.
    policy_version: int = 0  # In the answer to a change of one payee.


def fit_for_reply(snapshot: Snapshot) -> Snapshot:
    """Of a long history it keeps the latest attempts, and the answers to them."""
    payment = snapshot.payment
    if len(payment.attempts) > MOST_ATTEMPTS or len(payment.observations) > _MOST_OBSERVATIONS:
        answers = [o for o in payment.observations if o.evidence.source in ("send", "timer")]
        snapshot.payment = replace(
            payment,
            attempts=payment.attempts[-MOST_ATTEMPTS:],
            observations=tuple(answers[-_MOST_OBSERVATIONS:]),
        )
    return snapshot
