"""The console behind nginx, configured as the manual says."""

import base64
import hashlib
import re
import shutil
import subprocess
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import ec
from playwright.sync_api import expect

from paylatch_infra.ports import LOOPBACK, free_port, is_listening
from paylatch_services.sandbox.client import SandboxClient
from tests.console.chromium import chromium, new_page, press
from tests.console.signing import endorse, passkeys
from tests.system.api import Account, ok
from tests.waiting import eventually

HOST = "pay.test"
MANUAL = Path(__file__).parents[2] / "docs/reference/https.md"


def certify(folder):
    """Writes a key and its certificate, and gives the digest by which Chromium trusts that key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string(f"CN={HOST}")
    life = now - timedelta(days=1), now + timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, *life)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(HOST)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    (folder / "fullchain.pem").write_bytes(certificate.public_bytes(pem.Encoding.PEM))
    (folder / "privkey.pem").write_bytes(
        key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    )
    public = key.public_key().public_bytes(pem.Encoding.DER, pem.PublicFormat.SubjectPublicKeyInfo)
    return base64.b64encode(hashlib.sha256(public).digest()).decode()


@contextmanager
def proxying(nginx, folder, port, gateway_url):
    server = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    for theirs, ours in {
        "listen 443": f"listen {LOOPBACK}:{port}",
        "/etc/ssl/pay.example.com": str(folder),
        "pay.example.com": HOST,
        "http://127.0.0.1:8400": gateway_url,
    }.items():
        assert theirs in server
        server = server.replace(theirs, ours)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    (config := folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}}"
        f"http {{ access_log off; {temporary} {server} }}"
    )
    with subprocess.Popen([nginx, "-e", "stderr", "-c", config]) as process:
        try:
            eventually(lambda: is_listening(port) or process.poll() is not None)
            yield
        finally:
            process.kill()


def test_from_an_invitation_to_a_payment_over_https(start_stack, tmp_path):
    if (nginx := shutil.which("nginx") or shutil.which("/usr/sbin/nginx")) is None:
        pytest.skip("nginx is not installed")
    origin = f"https://{HOST}:{(port := free_port())}"
    flags = (
        f"--ignore-certificate-errors-spki-list={certify(tmp_path)}",
        f"--host-resolver-rules=MAP {HOST} {LOOPBACK}",
        "--no-proxy-server",
    )
    with (
        start_stack(extras=[], PAYLATCH_SHARDS="1", PAYLATCH_PUBLIC_URL=origin) as stack,
        proxying(nginx, tmp_path, port, stack.url),
        chromium(*flags) as browser,
        SandboxClient(stack.bank_url, stack.bank_secret) as bank,
    ):
        account, page = Account(stack), new_page(browser)
        link = ok(account.owner.put("/v1/people/li", {"name": "Li", "role": "approver"}))["link"]
        assert "max-age" in page.goto(link).headers["strict-transport-security"]
        press(page, "Accept the invitation")
        page.get_by_label("Name of this device").fill("Phone")
        press(page, "Make a passkey")
        expect(page.get_by_text("Waits for endorsement")).to_be_visible()
        endorse(account, *passkeys(account))
        expect(page.get_by_text("May approve")).to_be_visible()  # The live page gets through.

        press(page, "Sign out")
        press(page, "Sign in with a passkey")
        page.wait_for_url(f"{origin}/console/")
        ok(account.agent.propose("a", "120.00"))
        page.goto(f"{origin}/console/approvals/a")
        press(page, "Approve")
        expect(page.get_by_text("Li approved")).to_be_visible()

        assert eventually(lambda: account.paid(bank)) == ["a"]
        cookies = page.context.cookies()
        assert "__Host-paylatch_session" in [each["name"] for each in cookies]
        assert {
            (each["name"][:7], each["domain"], each["secure"], each["httpOnly"], each["sameSite"])
            for each in cookies
        } == {("__Host-", HOST, True, True, "Lax")}
        assert page.goto(f"{origin}/metrics").status == 404
        assert page.complaints == []
