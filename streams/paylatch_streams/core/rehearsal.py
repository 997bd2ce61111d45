"""Decides a command on a copy of the state that is then thrown away."""

from paylatch_schemas.commands import AccountCommand, ProposePayment
from paylatch_streams.core.account import Account
from paylatch_streams.core.context import Context
from paylatch_streams.core.decide import decide
from paylatch_streams.core.evolve import evolve
from paylatch_streams.core.snapshots import Snapshot
from paylatch_streams.core.tables import Stamp


def apply_to_scratch(scratch: Account, command: AccountCommand, context: Context) -> None:
    """`scratch` is changed, so never save its changes."""
    stamp = Stamp(scratch.head.seq + 1, context.now_ms, context.actor)
    for event in decide(scratch, command, context):
        evolve(scratch, event, stamp)


def rehearse(scratch: Account, command: ProposePayment, context: Context) -> Snapshot:
    """The payment as it would stand."""
    apply_to_scratch(scratch, command, context)
    return Snapshot.of(scratch, scratch.payments[command.intent_id])
