import asyncio
import json
from contextlib import asynccontextmanager

import pytest

from paylatch_services.rails import load_rails
from paylatch_services.rails.sepa.settings import SepaSettings
from paylatch_services.rails.sepa.sftp import asyncssh
from tests.rails.sepa_samples import DEBTOR, KEY, ORDER, camt054, news_of, soon

HOST_KEY, OUR_KEY, STRANGER = (asyncssh.generate_private_key("ssh-ed25519") for _ in range(3))
PASSWORD = "open-sesame"
FOLDERS = {"outbox": "to-bank", "inbox": "/from-bank"}
LOGIN = {"sftp_host": "127.0.0.1", "sftp_user": "acme"}


def public(key):
    return key.export_public_key().decode()


class BankServer:
    def __init__(self, root):
        self.outbox, self.inbox = root / "to-bank", root / "from-bank"
        self.outbox.mkdir()
        self.inbox.mkdir()
        self._root = root
        self.connections, self.passwords = [], []
        self.hangs_up_after = None

    @asynccontextmanager
    async def rail(self, **login):
        bank = self

        class Door(asyncssh.SSHServer):
            def connection_made(self, connection):
                bank.connections.append(connection)

            def password_auth_supported(self):
                return True

            def validate_password(self, username, password):
                bank.passwords.append(password)
                return (username, password) == ("acme", PASSWORD)

        class Files(asyncssh.SFTPServer):
            def write(self, *arguments):
                return bank.did("write", super().write(*arguments))

            def rename(self, *arguments):
                return bank.did("rename", super().rename(*arguments))

        async with asyncssh.listen(
            "127.0.0.1",
            0,
            server_factory=Door,
            server_host_keys=[HOST_KEY],
            authorized_client_keys=asyncssh.import_authorized_keys(public(OUR_KEY)),
            sftp_factory=lambda channel: Files(channel, chroot=bytes(self._root)),
            kbdint_auth=False,
            gss_host=None,
        ) as server:
            fields = {**DEBTOR, **FOLDERS, **LOGIN, "sftp_host_key": public(HOST_KEY), **login}
            rail = SepaSettings(kind="sepa", sftp_port=server.get_port(), **fields).open("bank")
            try:
                yield rail
            finally:
                await rail.close()

    def did(self, step, result):
        if step == self.hangs_up_after:
            self.hangs_up_after = None
            self.connections[-1].abort()
        return result

    def orders(self):
        return [path.name for path in self.outbox.glob("*.xml")]


@pytest.fixture
def bank(tmp_path):
    return BankServer(tmp_path)


@pytest.mark.parametrize(
    "login", [{"sftp_password": PASSWORD}, {"sftp_key": OUR_KEY.export_private_key().decode()}]
)
def test_a_transfer_goes_out_and_its_booking_comes_back_over_one_connection(bank, login):
    async def pay():
        async with bank.rail(**login) as rail:
            assert (await rail.probe()).result == "not_found"
            assert (await rail.send(ORDER, soon())).result == "pending"
            (bank.inbox / "empty.xml").touch()
            (bank.inbox / "gebucht-ä.xml").write_bytes(camt054())
            assert await news_of(rail) == [(KEY, "succeeded")]
            assert (await rail.inquire(ORDER)).amount_minor == 120_00

    asyncio.run(pay())

    left = [path.name for path in bank.outbox.iterdir() if path.suffix != ".sent"]
    assert left == [f"{KEY}.xml"]
    assert len(bank.connections) == 1


def test_a_server_with_another_key_gets_neither_password_nor_order(bank):
    async def pay():
        async with bank.rail(sftp_password=PASSWORD, sftp_host_key=public(STRANGER)) as rail:
            return await rail.send(ORDER, soon())

    answer = asyncio.run(pay())

    assert (answer.result, bank.passwords, bank.orders()) == ("not_run", [], [])
    assert "sftp_host_key" in answer.reason


def test_a_refused_password_is_not_tried_again_at_once_and_is_never_quoted(bank):
    async def pay():
        async with bank.rail(sftp_password="mistyped") as rail:
            return await rail.send(ORDER, soon()), await rail.probe()

    sent, probed = asyncio.run(pay())

    assert (sent.result, probed.result, bank.passwords) == ("not_run", "no_answer", ["mistyped"])
    assert "refused the login" in sent.reason
    assert "mistyped" not in sent.reason


@pytest.mark.parametrize(
    ("step", "result", "orders"),
    [("write", "not_run", []), ("rename", "no_answer", [f"{KEY}.xml"])],
)
def test_a_lost_connection_is_not_run_only_before_the_rename(bank, step, result, orders):
    bank.hangs_up_after = step

    async def pay():
        async with bank.rail(sftp_password=PASSWORD) as rail:
            return (await rail.send(ORDER, soon())).result, (await rail.probe()).result

    assert asyncio.run(pay()) == (result, "not_found")
    assert bank.orders() == orders


def load(folder, **fields):
    rails = {"bank": {"kind": "sepa", **DEBTOR, **FOLDERS, **fields}}
    (folder / "rails.json").write_text(json.dumps(rails))
    return load_rails(folder / "rails.json")["bank"]


def test_only_local_folders_are_relative_to_the_rails_file(tmp_path):
    (tmp_path / "bank.pub").write_text(public(HOST_KEY))
    (tmp_path / "our.key").write_bytes(OUR_KEY.export_private_key())
    keys = {"sftp_host_key": "file:bank.pub", "sftp_key": "file:our.key"}

    assert load(tmp_path).outbox == str(tmp_path / "to-bank")
    assert load(tmp_path, **LOGIN, **keys).outbox == "to-bank"


@pytest.mark.parametrize(
    ("fields", "advice"),
    [
        ({**LOGIN, "sftp_password": PASSWORD}, "needs 'sftp_host_key'"),
        ({**LOGIN, "sftp_host_key": public(HOST_KEY)}, "'sftp_password' or 'sftp_key'"),
        ({**LOGIN, "sftp_host_key": "SHA256:abc"}, "'sftp_host_key' is not valid; give the"),
        ({**LOGIN, "sftp_key": PASSWORD}, "'sftp_key' is not valid; give a private key"),
        ({"sftp_password": PASSWORD}, "need 'sftp_host'"),
        ({"debtor_name": "Acme <GmbH>"}, "'debtor_name': it holds '<'"),
        ({"debtor_street": "S" * 71}, "'debtor_street': it has 71"),
    ],
)
def test_a_mistake_in_the_settings_is_named_without_any_secret(tmp_path, fields, advice):
    with pytest.raises(ValueError, match=advice) as mistake:
        load(tmp_path, **fields)

    assert PASSWORD not in str(mistake.value)
