"""A priority queue in which each payment, or mandate, has at most one due time."""

import heapq
from itertools import count

Ref = tuple[str, str]  # An account, and an ID within it.
_Timer = tuple[int, int, Ref]  # When it is due, and its place among those due then.


class TimerQueue:
    def __init__(self) -> None:
        self._heap: list[_Timer] = []
        self._due: dict[Ref, _Timer] = {}
        self._order = count()  # Breaks ties: first come, first served.

    def set(self, ref: Ref, due_ms: int | None) -> None:
        if due_ms is None:
            self._due.pop(ref, None)
        elif (timer := self._due.get(ref)) is None or timer[0] != due_ms:
            timer = self._due[ref] = (due_ms, next(self._order), ref)
            heapq.heappush(self._heap, timer)
        # Superseded items stay in the heap until they surface, or until they outnumber the rest.
        if len(self._heap) > 2 * len(self._due) + 1024:
            self._heap = [*self._due.values()]
            heapq.heapify(self._heap)

    def bring_forward(self, ref: Ref, due_ms: int) -> None:
        """What is due sooner keeps its place, or repeated calls could put it off for ever."""
        if ref not in self._due or self._due[ref][0] > due_ms:
            self.set(ref, due_ms)

    def next_due_ms(self) -> int | None:
        while self._heap:
            timer = self._heap[0]
            if self._due.get(timer[2]) is timer:
                return timer[0]
            heapq.heappop(self._heap)
        return None

    def pop_due(self, now_ms: int) -> Ref | None:
        due_ms = self.next_due_ms()
        if due_ms is None or due_ms > now_ms:
            return None
        ref = heapq.heappop(self._heap)[2]
        del self._due[ref]
        return ref


class FairTimerQueue:
    """Accounts with something due take turns, and each keeps its own order."""

    def __init__(self) -> None:
        self._queues: dict[str, TimerQueue] = {}
        self._served_ms: dict[str, int] = {}
        self._turns = TimerQueue()

    def set(self, ref: Ref, due_ms: int | None) -> None:
        if (queue := self._queues.get(ref[0])) is None:
            if due_ms is None:
                return
            queue = self._queues[ref[0]] = TimerQueue()
        queue.set(ref, due_ms)
        self._plan_turn(ref[0], queue)

    def next_due_ms(self) -> int | None:
        return self._turns.next_due_ms()

    def pop_due(self, now_ms: int) -> Ref | None:
        if (turn := self._turns.pop_due(now_ms)) is None:
            return None
        account = turn[0]
        queue = self._queues[account]
        ref = queue.pop_due(now_ms)
        self._served_ms[account] = now_ms
        self._plan_turn(account, queue)
        return ref

    def _plan_turn(self, account: str, queue: TimerQueue) -> None:
        """However old its backlog, an account has waited only since it was last served."""
        if (due_ms := queue.next_due_ms()) is None:
            del self._queues[account]
            self._served_ms.pop(account, None)
        else:
            due_ms = max(due_ms, self._served_ms.get(account, 0))
        self._turns.set((account, ""), due_ms)
