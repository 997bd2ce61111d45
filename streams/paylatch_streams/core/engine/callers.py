"""Who a request is from. A token, key or session is looked up again, whatever a gateway saw."""

from paylatch_schemas import commands as c
from paylatch_schemas import events as e
from paylatch_streams.core.access.credentials import authenticate, authenticate_key
from paylatch_streams.core.access.sessions import authenticate_session
from paylatch_streams.core.account import Account
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.refusals import Refusal


def recognise(
    account: Account, request: c.Request, now_ms: int, most_open: int
) -> tuple[Envelope, list[e.Event]]:
    """Also gives the event that notes a token's first use, if this is one."""
    caller, seen_seq = request.caller, request.seen_seq
    digest = caller.token_digest or ""
    if caller.kind == "token":
        held = authenticate(account, digest, now_ms)
        first_use: list[e.Event] = [] if held.used else [e.TokenFirstUsed(held.id, digest)]
    elif caller.kind == "key":
        held, first_use = authenticate_key(account, caller), []
        if not isinstance(request.command, c.ProposePayment):
            raise Refusal("forbidden", "forbidden", "A signing key can only propose payments.")
        if request.command.terms.purchase is not None:  # Its price would be the agent's own word.
            raise Refusal("forbidden", "forbidden", "Only a gateway proposes a purchase.")
    elif caller.kind == "session":
        person = authenticate_session(account, digest, now_ms)
        actor = f"{person.role}:@{person.id}"
        return Envelope(
            now_ms, person.role, actor, seen_seq=seen_seq, person=person.id, session=digest
        ), []
    else:
        actor = f"{caller.kind}:{caller.name}" if caller.name else caller.kind
        return Envelope(now_ms, caller.kind, actor, seen_seq=seen_seq), []
    actor = held.actor
    envelope = Envelope(
        now_ms, held.role, actor, held.id, held.agent, seen_seq, None, most_open, held.delegation
    )
    return envelope, first_use
