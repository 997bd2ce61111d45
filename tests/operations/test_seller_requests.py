"""What a URL stands for, and which addresses a seller may have."""

import asyncio
import socket
from ipaddress import ip_network

import pytest

from paylatch_services.operations.guard import is_permitted
from paylatch_services.operations.purchases import sellers
from paylatch_services.operations.purchases.request import SellerRequest, Target
from paylatch_streams.core.refusals import Refusal


@pytest.mark.parametrize(
    ("text", "spelt"),
    [
        ("HTTPS://Api.Example.com:443", "https://api.example.com/"),
        (" https://example.com:8443/a b?q=é#top ", "https://example.com:8443/a%20b?q=%C3%A9"),
        ("https://example.com/a%2fb?sig=%2F+", "https://example.com/a%2fb?sig=%2F+"),
        ("https://faß.example/", "https://xn--fa-hia.example/"),
        ("http://[::1]:80/x", "http://[::1]/x"),
    ],
)
def test_a_url_has_one_spelling(text, spelt):
    assert str(Target.of(text)) == spelt


@pytest.mark.parametrize(
    "text",
    [
        "example.com/data",
        "file:///etc/hosts",
        "https://",
        "https://*.example.com/",
        "https://good.example@other.example/",
        "https://good.example\\@other.example/",
        "https://example.com:0/",
        "https://example.com:99999/",
        "https://example.com/a\r\nb",
        "https://example.com/" + "é" * 400,
    ],
)
def test_what_is_no_plain_url_is_refused(text):
    with pytest.raises(ValueError):
        Target.of(text)


def test_plain_http_reaches_only_the_networks_that_the_operator_lists():
    listed = [ip_network("10.0.0.0/8")]
    assert is_permitted("11.0.0.1", listed)
    assert not is_permitted("11.0.0.1", listed, admits_public=False)
    assert is_permitted("10.0.0.1", listed, admits_public=False)


def ask(url, allowed=()):
    async def asking():
        client = sellers.Sellers(allowed)
        try:
            await client.ask(SellerRequest("GET", Target.of(url), {}, None))
        except Refusal as refusal:
            return refusal
        finally:
            await client.close()

    return asyncio.run(asking())


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]"])
def test_a_private_address_is_refused_before_any_connection(scheme, host):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        refusal = ask(f"{scheme}://{host}:{listener.getsockname()[1]}/")
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert refusal.code == "address_not_allowed"
    assert "PAYLATCH_FETCH_ALLOW" in refusal.detail


def test_a_silent_seller_is_given_up(monkeypatch):
    monkeypatch.setattr(sellers, "ASK_TIMEOUT_S", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        refusal = ask(f"http://127.0.0.1:{silent.getsockname()[1]}/", [ip_network("127.0.0.1")])
    assert (refusal.code, "did not answer in time" in refusal.detail) == (
        "seller_unreachable",
        True,
    )
