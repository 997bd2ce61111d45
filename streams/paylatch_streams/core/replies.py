"""The ledger's answers. They are sent only after the commit, and may be lost."""

import msgspec

from paylatch_schemas.settling import Job
from paylatch_streams.core.context import RefusalKind
from paylatch_streams.core.roll_call import Attendance
from paylatch_streams.core.snapshots import Snapshot


class Refused(msgspec.Struct, omit_defaults=True):
    kind: RefusalKind
    code: str
    detail: str
    field: str | None = None


class Reply(msgspec.Struct, omit_defaults=True):
    request_id: str
    account: str | None = None
    seq: int = 0  # The account's latest entry, as of this answer.
    appended: bool = False  # False for a repeat, even if it was its token's first use.
    refused: Refused | None = None
    snapshot: Snapshot | None = None
    jobs: tuple[Job, ...] = ()
    attendance: Attendance | None = None  # In the answer to a ping.
