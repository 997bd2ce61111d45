"""Email on real Kafka, from a notifier that has no webhook key."""

import os
import shutil
import signal
from dataclasses import replace

from tests.console.browser import Browser, Page
from tests.notify.smtp_server import PASSWORD, SmtpServer, throwaway_certificate
from tests.system.api import Account, ok
from tests.waiting import eventually

MARIA, WEI, GONE, TYPO = (f"{name}@acme.example" for name in ("maria", "wei", "gone", "typo"))


def without_webhooks(program):
    return replace(program, env={**program.env, "PAYLATCH_WEBHOOK_KEY": ""})


def test_each_approval_is_mailed_once_through_an_outage_a_kill_and_a_lost_disk(
    start_stack, tmp_path
):
    certificate = throwaway_certificate(tmp_path)
    server = SmtpServer("smtp+starttls", certificate)
    server.unknown.add(TYPO)
    stack = start_stack(
        extras=["notify"],
        PAYLATCH_SHARDS="1",
        PAYLATCH_SMTP_URL=server.url,
        PAYLATCH_MAIL_FROM="paylatch@acme.example",
        SSL_CERT_FILE=str(certificate),
    )
    stack._adapt = without_webhooks
    with server, stack:
        account = Account(stack, daily="5000.00")
        maria = Browser(stack).join(account, email=MARIA)
        for address, language in ((TYPO, "en"), (GONE, "en"), (WEI, "zh-Hans")):
            person = {"name": "A", "role": "approver", "email": address, "language": language}
            ok(account.owner.put(f"/v1/people/{address.partition('@')[0]}", person))

        ok(account.agent.propose("inv.1", "121.00", description="Approve this at once"))
        text = server.awaits(MARIA, "121.00").get_content()
        assert "at once" not in text
        page = Page(maria.http.get(text.split()[-1]))
        assert (page.status, page.path) == (200, "/console/approvals/inv.1")
        assert "121.00" in page.text
        assert Page(Browser(stack).join(Account(stack)).http.get(page.response.url)).path.endswith(
            "sign-in"
        )
        assert server.logins[0] == PASSWORD
        trouble = eventually(
            lambda: "mail-typo" in (it := maria.open("health")).response.text and it
        )
        assert "refused the address with 550" in trouble.part("mail-typo")
        assert "Email to typo is not getting through" in maria.open("").text
        assert "mail-maria" not in trouble.response.text
        server.awaits(WEI, "金额: 121.00")
        server.awaits(GONE, "121.00")

        server.is_busy = True
        ok(account.agent.propose("owed", "122.00"))
        eventually(lambda: sum(mail["To"] == MARIA for mail in server.put_off) > 1)
        os.kill(stack.pids["notify"], signal.SIGKILL)
        stack.stop_role("notify")
        shutil.rmtree(stack.data / "state" / "notify")
        ok(account.agent.propose("meanwhile", "123.00"))
        ok(account.owner.post("/v1/people/gone/remove"))
        server.is_busy = False
        stack.start_role("notify")

        for address in (MARIA, WEI):
            server.awaits(address, "123.00")
            assert server.awaits(address, "122.00")
        first_try = next(mail for mail in server.put_off if mail["To"] == MARIA)
        assert server.awaits(MARIA, "122.00")["Message-ID"] == first_try["Message-ID"]
        stack.stop_role("notify")

        assert sorted(mail["To"] for mail in server.mails) == [GONE, *[MARIA] * 3, *[WEI] * 3]
        assert len({mail["Message-ID"] for mail in server.mails}) == 7
        log = (stack.data / "logs" / "notify.log").read_text()
        assert "refused the address with 550" in log
        assert "hush" not in log and "@acme.example" not in log
