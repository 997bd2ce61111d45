"""What one agent may have stored in a day. Like a rate limit, it is not journaled."""

from typing import Final

from paylatch_schemas import commands
from paylatch_schemas.attachment import Attachment
from paylatch_schemas.record import canonical
from paylatch_streams.core.refusals import Refusal

_DAY_MS: Final = 86_400_000
# Each of these stores one entry, about something that was already counted.
_FREE: Final = (
    commands.CancelPayment,
    commands.CapturePayment,
    commands.RevokeDelegation,
    commands.WithdrawTask,
)

_Agent = tuple[str, str]  # An account, and an agent of it.


class _Buckets:
    """Each holds a day's allowance, and fills again evenly. An allowance of 0 is no limit."""

    def __init__(self, per_day: int) -> None:
        self.per_day = per_day
        self._full_at_ms: dict[_Agent, float] = {}

    def take(self, agent: _Agent, amount: int, now_ms: int) -> bool:
        if not (self.per_day and amount):
            return True
        owed_ms = max(self._full_at_ms.get(agent, 0) - now_ms, 0) + amount * _DAY_MS / self.per_day
        if is_allowed := round(owed_ms) <= _DAY_MS:
            self._full_at_ms[agent] = now_ms + owed_ms
        return is_allowed


def _text_bytes(command: commands.Command, text: Attachment | None) -> int:
    chosen: object = None
    if isinstance(command, commands.ProposePayment):
        chosen = command.claims.metadata
    elif isinstance(command, commands.Delegate | commands.RequestPayee):
        chosen = command
    return sum(len(canonical(each)) for each in (text, chosen) if each)


class Quota:
    def __init__(self, intents: int = 0, text_bytes: int = 0) -> None:
        self._intents, self._text = _Buckets(intents), _Buckets(text_bytes)

    def charge(
        self, agent: _Agent, command: commands.Command, text: Attachment | None, now_ms: int
    ) -> None:
        """Raises Refusal if the agent has used up its quota."""
        if isinstance(command, _FREE):
            return
        if not self._text.take(agent, _text_bytes(command, text), now_ms):
            raise Refusal(
                "too_many",
                "quota_exceeded",
                f"This agent has sent its {self._text.per_day:,} bytes of free text for a day. "
                "This request changed nothing. Retry it under the same ID, later or without text.",
            )
        if not self._intents.take(agent, 1, now_ms):
            raise Refusal(
                "too_many",
                "quota_exceeded",
                f"This agent has made its {self._intents.per_day:,} intents and tasks for a day. "
                "This request changed nothing. Retry it later, under the same ID.",
            )
