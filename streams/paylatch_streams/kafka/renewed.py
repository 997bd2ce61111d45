"""A client for queries, made anew when it fails.

One that is kept would go on waiting for a dead broker after another has taken over.
"""

import threading
import time
import traceback
from collections.abc import Callable
from typing import Final, Generic, TypeVar

from confluent_kafka import KafkaException

C = TypeVar("C")
T = TypeVar("T")

_SHORTEST_LIFE_S: Final = 2.0


class Renewed(Generic[C]):
    def __init__(self, make: Callable[[], C]) -> None:
        self._make = make
        self._client: C | None = None
        self._made_at = 0.0
        self._lock = threading.Lock()

    @property
    def client(self) -> C:
        with self._lock:
            if self._client is None:
                self._client, self._made_at = self._make(), time.monotonic()
            return self._client

    def ask(self, query: Callable[[C], T]) -> T:
        try:
            return query(self.client)
        except KafkaException as error:
            # The error may be kept for long, and its frames would keep the client's threads alive.
            traceback.clear_frames(error.__traceback__)
            if time.monotonic() - self._made_at > _SHORTEST_LIFE_S:
                self._client = None
            raise
