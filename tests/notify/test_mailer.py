"""The way to the operator's SMTP server, and the settings that name it."""

import asyncio

import pytest
from pydantic import SecretStr, ValidationError

from paylatch_services.notify.letters import Letter
from paylatch_services.notify.mailer import Mailer
from paylatch_services.notify.notice import Notice
from paylatch_streams.settings import Settings
from tests.notify.smtp_server import PASSWORD, SmtpServer, throwaway_certificate

SENDER = "Paylatch <paylatch@acme.example>"
LETTER = Letter("", "zh-Hans", "待审批 120.00 EUR", "有一笔付款\n.\nMAIL FROM:<x@acme.example>")


def send(url, to="maria@acme.example"):
    return asyncio.run(Mailer(SecretStr(url), SENDER).send(to, LETTER, Notice("abc", 0, "")))


@pytest.fixture
def certificate(tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(path := throwaway_certificate(tmp_path)))
    return path


@pytest.mark.parametrize("scheme", ["smtps", "smtp+starttls"])
def test_mail_goes_only_to_a_server_with_a_trusted_certificate_for_its_name(
    scheme, certificate, monkeypatch
):
    with SmtpServer(scheme, certificate) as server:
        assert send(server.url) is None
        assert "certificate" in send(server.url.replace("localhost", "127.0.0.1"))
        monkeypatch.delenv("SSL_CERT_FILE")
        assert "certificate" in send(server.url)

    [mail] = server.mails
    assert server.logins == [PASSWORD]
    assert (mail["From"], mail["To"]) == (SENDER, "maria@acme.example")
    assert (mail["Subject"], mail["Message-ID"]) == (LETTER.subject, "<abc@acme.example>")
    assert mail.get_content_type() == "text/plain"
    assert mail.get_content().splitlines() == LETTER.text.splitlines()


def test_a_server_without_starttls_is_told_neither_the_password_nor_the_mail():
    with SmtpServer("smtp+starttls") as server:
        assert "lacks STARTTLS" in send(server.url)
    assert (server.logins, server.mails) == ([], [])


def test_a_failure_is_named_without_the_password_or_the_address():
    with SmtpServer() as server:
        server.unknown.add("maria@acme.example")
        assert send(server.url) == "the server refused the address with 550"
        wrong = server.url.replace("hush", "wrong")
        assert send(wrong) == "the server refused the user and password with 535"
    assert send(server.url) == "no connection to the server could be made or kept"


def test_an_address_cannot_add_a_header_or_a_reader():
    with SmtpServer() as server:
        for address in (
            "a@acme.example\r\nBcc: b@acme.example",
            "a@acme.example, b@acme.example",
            "=?utf-8?q?a=0D=0ABcc=3A_b?=@acme.example",
            None,
        ):
            assert "malformed" in send(server.url, address)
        assert send(server.url, "o'neil+pay@acme.example") is None
    assert [mail.recipients for mail in server.mails] == [["o'neil+pay@acme.example"]]


@pytest.mark.parametrize(
    ("url", "sender", "complaint"),
    [
        ("smtp://me:hush@mail.example", SENDER, "only for loopback"),
        ("https://me:hush@mail.example", SENDER, "give smtps://"),
        ("smtps://me:hush/x@mail.example", SENDER, "percent-encoded"),
        ("smtps://me:hush@mail.example?verify=no", SENDER, "give smtps://"),
        ("smtps://me:hush@mail.example", None, "is required"),
        ("smtps://me:hush@mail.example", "a@acme.example\nBcc: b@acme.example", "one address"),
        ("smtps://me:hush@mail.example", "a@acme.example, b@acme.example", "one address"),
    ],
)
def test_a_wrong_setting_is_refused_without_its_password(url, sender, complaint):
    with pytest.raises(ValidationError, match=complaint) as refused:
        Settings(smtp_url=url, mail_from=sender)
    assert "hush" not in str(refused.value)


@pytest.mark.parametrize(
    "sender", ["a@b.example", '"Acme, Inc." <a@b.example>', "财务 <a@b.example>"]
)
def test_a_sender_may_have_a_name(sender):
    assert Settings(smtp_url="smtps://mail.example", mail_from=sender).mail_from == sender
