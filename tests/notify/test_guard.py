"""Addresses are judged as text. Only a listener of the test's own is ever called."""

import asyncio
from ipaddress import ip_network

import pytest

from paylatch_services.notify.courier import Courier, Target
from paylatch_services.notify.notice import Notice
from paylatch_services.operations.guard import Forbidden, Guard, host_of, is_permitted

LOOPBACK = [ip_network("127.0.0.0/8")]
NOT_PUBLIC = """
    0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 169.254.1.1 172.16.0.1 192.0.0.100 192.0.2.1 192.168.1.1
    198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:127.0.0.1
    ::ffff:100.64.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2001::1 2001:db8::1 2002:a00:1:: fc00::1
    fe80::1 fe80::1%eth0 fec0::1 ff0e::1
"""


def resolving_to(*addresses):
    async def look_up(_host):
        return addresses

    return look_up


def post(url, guard, **options):
    async def attempt():
        async with Courier(guard, **options) as courier:
            return await courier.post(Target(url, "whsec_c2VjcmV0"), Notice("evt_1", 0, "{}"))

    return asyncio.run(attempt())


@pytest.mark.parametrize("address", NOT_PUBLIC.split())
def test_an_address_that_is_not_public_is_refused(address):
    assert not is_permitted(address, [])


@pytest.mark.parametrize("address", ["11.0.0.1", "::ffff:11.0.0.1", "64:ff9b::11.0.0.1", "2a00::1"])
def test_a_public_address_is_permitted(address):
    assert is_permitted(address, [])


def test_the_operator_allows_only_the_networks_named():
    addresses = ["10.1.2.3", "::ffff:10.1.2.3", "10.2.0.1", "127.0.0.1"]
    verdicts = [is_permitted(address, [ip_network("10.1.0.0/16")]) for address in addresses]
    assert verdicts == [True, True, False, False]


def test_one_private_address_among_a_names_refuses_it():
    with pytest.raises(Forbidden):
        asyncio.run(Guard([], resolving_to("11.0.0.1", "10.0.0.1")).addresses_of("hooks.test"))


@pytest.mark.parametrize(
    "url",
    ["", "ftp://a.test", "http://", "http://u:p@a.test", "http://127.1", "http://a.test:99999"],
)
def test_a_url_that_a_webhook_cannot_have_is_refused(url):
    with pytest.raises(ValueError):
        host_of(url)


@pytest.mark.parametrize("host", ["127.0.0.1", "[::ffff:127.0.0.1]", "hooks.test"])
def test_the_address_is_checked_when_it_is_called(listen, host):
    listener = listen()
    error = post(f"http://{host}:{listener.port}/", Guard([], resolving_to("127.0.0.1")))
    assert "PAYLATCH_WEBHOOK_ALLOW" in error
    assert listener.requests == []


def test_the_address_that_was_checked_is_the_one_called(listen):
    listener, guard = listen(), Guard(LOOPBACK, resolving_to("127.0.0.1"))
    assert post(f"http://hooks.test:{listener.port}/", guard) is None
    assert len(listener.requests) == 1


def test_neither_a_redirect_nor_a_proxy_is_followed(listen, monkeypatch):
    listener, other = listen(307), listen()
    listener.headers["Location"] = other.url
    monkeypatch.setenv("http_proxy", other.origin)
    monkeypatch.delenv("no_proxy", raising=False)
    monkeypatch.delenv("NO_PROXY", raising=False)
    assert post(listener.url, Guard(LOOPBACK)) == "it answered 307"
    assert other.requests == []


def test_a_reply_is_bounded_in_time_and_its_body_is_not_read(listen):
    silent, endless = listen(None), listen(200)
    endless.headers["Content-Length"] = str(10**12)
    assert post(silent.url, Guard(LOOPBACK), timeout_s=0.05) == "it did not answer within 0.05 s"
    assert post(endless.url, Guard(LOOPBACK)) is None
