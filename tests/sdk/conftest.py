import httpx
import pytest


@pytest.fixture
def tamper(monkeypatch):
    """Puts `change(request, response)` between the gateway and both clients."""
    send, send_async = httpx.Client.send, httpx.AsyncClient.send

    def install(change):
        def changed(self, request, **options):
            response = send(self, request, **options)
            return change(request, response) if self.base_url.host else response

        async def changed_async(self, request, **options):
            return change(request, await send_async(self, request, **options))

        monkeypatch.setattr(httpx.Client, "send", changed)
        monkeypatch.setattr(httpx.AsyncClient, "send", changed_async)

    return install
