import pytest

from tests.notify.listener import Listener


@pytest.fixture
def listen():
    listeners = []

    def start(status=204):
        listeners.append(Listener(status))
        return listeners[-1]

    yield start
    for listener in listeners:
        listener.close()
