"""The courier holds the only key to its signature, so it must not give up early."""

import asyncio
from types import SimpleNamespace

import pytest

from paylatch_services.operations.purchases import courier
from paylatch_streams.kafka.cluster import Unavailable


def test_it_waits_for_a_slow_archive_for_as_long_as_its_signature_lives(monkeypatch):
    asked_at_s = []

    async def behind(_account):
        asked_at_s.append(20 * len(asked_at_s))
        raise Unavailable("its view of the journal is behind")

    monkeypatch.setattr(courier, "_PAUSE_S", 0)
    monkeypatch.setattr(courier, "wall_ms", lambda: 1000 * max(asked_at_s, default=0))
    backend = SimpleNamespace(history=SimpleNamespace(settle=behind))
    offer = SimpleNamespace(life_s=60, nonce=None)
    waiting = courier.Courier(backend, SimpleNamespace(account="a"), "w", offer)

    with pytest.raises(Unavailable):
        asyncio.run(waiting.signature())

    assert asked_at_s == [0, 20, 40, 60]
