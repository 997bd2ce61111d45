"""A second gateway beside the stack's own. It trusts a throwaway certificate authority."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_address

import pytest
from cryptography import x509

from paylatch_infra.ports import answers_ok, free_port
from tests.buying.certificates import Authority
from tests.buying.clients import CENT, Slow
from tests.buying.stalls import Stall
from tests.buying.test_fetch import refusal
from tests.system.api import Api, in_parallel, ok
from tests.waiting import eventually

LOOPBACK = x509.IPAddress(ip_address("127.0.0.1"))


class Gateway:
    def __init__(self, stack, folder):
        self.authority, self.port, self.log = Authority(folder), free_port(), folder / "log"
        self._env = stack.env_of("gateway")
        self._env |= {
            "PAYLATCH_PORT": str(self.port),
            "PAYLATCH_DATA": str(folder),
            "PAYLATCH_LOG_LEVEL": "debug",
            "SSL_CERT_FILE": str(self.authority.file),
        }
        self.process = None

    def start(self):
        if self.process is None or self.process.poll() is not None:
            command = [sys.executable, "-m", "paylatch", "serve", "gateway"]
            with self.log.open("ab") as log:
                self.process = subprocess.Popen(command, env=self._env, stdout=log, stderr=log)
            eventually(self.is_ready)

    def is_ready(self):
        return answers_ok(self.port, "/readyz")

    def as_seen_by(self, api):
        return Api(f"http://127.0.0.1:{self.port}", api.token)


@pytest.fixture(scope="module")
def shared(buying_stack, tmp_path_factory):
    gateway = Gateway(buying_stack, tmp_path_factory.mktemp("second"))
    yield gateway
    gateway.process.kill()
    gateway.process.wait()


@pytest.fixture
def second(shared):
    shared.start()
    return shared


def test_a_seller_is_paid_over_tls_only_with_a_certificate_for_its_host(
    second, new_buyer, seller, tmp_path
):
    with (
        Stall(seller.url, second.authority.server(LOOPBACK)) as valid,
        Stall(seller.url, second.authority.server(x509.DNSName("other.test"))) as misnamed,
        Stall(seller.url, Authority(tmp_path).server(LOOPBACK)) as untrusted,
    ):
        buyer = new_buyer(origins=[valid.url, misnamed.url, untrusted.url])
        agent = second.as_seen_by(buyer.agent)
        for stall in (misnamed, untrusted):
            refused = buyer.fetch("w", f"{stall.url}/weather", agent)
            assert (refusal(refused), stall.seen) == ((502, "seller_unreachable"), [])
            assert "no valid TLS certificate" in refused.json()["detail"]
        assert ok(buyer.fetch("w", f"{valid.url}/weather", agent))["response"]["status"] == 200
    assert buyer.spent() == [CENT]


def test_calls_at_two_gateways_under_one_id_share_one_purchase(second, new_buyer, stall):
    buyer = new_buyer(origins=[stall.url])

    def until_delivered(agent):
        return eventually(lambda: ok(buyer.fetch("w", f"{stall.url}/weather", agent))["response"])

    responses = in_parallel(until_delivered, [buyer.agent, second.as_seen_by(buyer.agent)] * 3)
    assert all(each == responses[0] for each in responses)
    assert (len(stall.signatures), buyer.spent()) == (1, [CENT])


def test_no_secret_of_a_request_reaches_the_log_or_the_metrics(second, new_buyer, stall):
    buyer, stall.paid = new_buyer(origins=[stall.url]), lambda _: None
    agent, url = second.as_seen_by(buyer.agent), f"{stall.url}/weather?key=hush"
    ok(buyer.fetch("w", url, agent, method="POST", headers={"X-Api-Key": "hush"}, body="hush"))

    shown = second.log.read_text() + agent.get("/metrics").text
    assert "a paid request got no response" in shown
    for secret in ("hush", agent.token, stall.signatures[0].payload["signature"][2:]):
        assert secret not in shown


def test_a_gateway_that_is_stopped_finishes_its_purchase_and_takes_a_pause_meanwhile(
    second, new_buyer, stall
):
    buyer, url = new_buyer(origins=[stall.url]), f"{stall.url}/weather"
    agent = second.as_seen_by(buyer.agent)
    another = {"intent_id": "x", "url": f"{url}?x", "max_amount": "1", "currency": "USDC"}
    with ThreadPoolExecutor(1) as pool, Slow(stall) as slow:
        buying = pool.submit(buyer.fetch, "w", url, agent)
        slow.wait_until_paid()
        second.process.terminate()
        eventually(lambda: not second.is_ready())
        assert refusal(agent.once("POST", "/v1/fetch", another)) == (503, "unavailable")
        ok(second.as_seen_by(buyer.owner).once("POST", "/v1/agents/ops/pause"))

    assert ok(buying.result())["response"]["status"] == 200
    assert second.process.wait(60) == 0
    assert eventually(lambda: buyer.agent.payment("w")["purchase"]["delivered"])
    assert (len(stall.signatures), buyer.spent()) == (1, [CENT])
