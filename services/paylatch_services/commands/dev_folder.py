"""The data folder of `paylatch dev`: who holds it, and what outlives a restart."""

import base64
import json
import secrets
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_state_path

from paylatch_infra.errors import StackError
from paylatch_infra.files import write_private
from paylatch_infra.ports import LOOPBACK, free_port, is_free, remembered_port
from paylatch_schemas.identifiers import token_digest
from paylatch_streams.notary.keys import new_key_line

SELLER_PORT = 8402

_PORTS = range(1, 65_536)
_PRIVATE_FOLDERS = ("clients", "credentials", "kafka", "logs", "redis", "state")


def user_state() -> Path:
    """What `dev` keeps outside every data folder. It holds no secret."""
    return user_state_path("paylatch")


class DevFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        self.manifest = self.path / "dev.json"
        self.start_links = self.path / "start"
        self.rails = self.path / "rails.json"
        self.chain = self.path / "chain"
        self._lock_file = self.path / "dev.lock"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder for one stack. Its manifest and start links last only while it does."""
        lock = FileLock(self._lock_file, thread_local=False)
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            for name in _PRIVATE_FOLDERS:  # The folder itself may be one that others share.
                (self.path / name).mkdir(exist_ok=True)
                (self.path / name).chmod(0o700)
            lock.acquire(blocking=False)
        except Timeout:
            raise StackError(
                f"Another `paylatch dev` is using {self.path}. Stop it, or choose another --data."
            ) from None
        except OSError as error:
            raise StackError(f"Cannot keep data in {self.path}: {error.strerror}.") from error
        try:
            self._withdraw_all()
            yield
        finally:
            self._withdraw_all()
            lock.release()

    def is_claimed(self) -> bool:
        try:
            with FileLock(self._lock_file, blocking=False):
                return False
        except Timeout:
            return True

    def broker_port(self) -> int | None:
        """None unless `dev` has run a broker of its own here."""
        try:
            return int((self.path / "kafka" / "broker.port").read_text())
        except (OSError, ValueError):
            return None

    def password_file(self, server: str, user: str) -> Path:
        self.password(server, user)
        return self.path / "credentials" / f"{server}_{user}"

    def password(self, server: str, user: str) -> str:
        return self._kept(f"credentials/{server}_{user}", lambda: secrets.token_hex(24))

    def write_client_settings(self, name: str, settings: Mapping[str, str]) -> None:
        """For librdkafka, as `kcat -F` reads them, and for Kafka's own tools in Java."""
        java = {**settings, "isolation.level": "read_committed"}  # As librdkafka does unasked.
        if user := java.pop("sasl.username", None):
            java["sasl.jaas.config"] = (
                "org.apache.kafka.common.security.plain.PlainLoginModule required "
                f'username="{user}" password="{java.pop("sasl.password")}";'
            )
        for suffix, pairs in (("conf", settings), ("properties", java)):
            lines = "".join(f"{key}={value}\n" for key, value in pairs.items())
            write_private(self.path / "clients" / f"{name}.{suffix}", lines)

    def publish_manifest(self, manifest: Mapping[str, object]) -> None:
        write_private(self.manifest, json.dumps(manifest, indent=2) + "\n")

    def withdraw_manifest(self) -> None:
        self.manifest.unlink(missing_ok=True)

    def new_start_code(self) -> str:
        """Only its digest is kept, as the name of a file that the start page removes."""
        code = secrets.token_urlsafe(32)
        self.start_links.mkdir(mode=0o700, exist_ok=True)
        (self.start_links / token_digest(code)).touch(0o600)
        return code

    def operator_token(self) -> str:
        return self._kept("operator.token", lambda: f"plo_{secrets.token_urlsafe(32)}")

    def webhook_key(self) -> str:
        return self._kept("webhook.key", lambda: secrets.token_urlsafe(32))

    def notary_keys(self) -> Path:
        name = "notary.keys"
        self._kept(name, new_key_line)
        return self.path / name

    def bank_secret(self) -> str:
        return self._kept(
            "bank.secret", lambda: f"whsec_{base64.b64encode(secrets.token_bytes(24)).decode()}"
        )

    def bank_port(self) -> int:
        return remembered_port(self.path / "bank.port")

    def gateway_port(self, wanted: int | None) -> int:
        """Clients remember this port, so it never moves unless it is asked to."""
        return self._lasting_port("gateway.port", wanted, "--port", free_port)

    def seller_port(self, wanted: int | None) -> int:
        """Policies name this port, so it never moves unless it is asked to."""

        def at_first() -> int:
            return SELLER_PORT if is_free(SELLER_PORT) else free_port()

        return self._lasting_port("seller.port", wanted, "--seller-port", at_first)

    def wallet_key_file(self, wallet: str, make: Callable[[], str]) -> Path:
        name = f"credentials/wallet_{wallet}"
        self._kept(name, make)
        return self.path / name

    def write_sandbox_rails(
        self, bank_url: str, bank_secret: str, others: Mapping[str, object]
    ) -> Path:
        sandbox = {
            "kind": "http",
            "url": bank_url,
            "secret": bank_secret,
            "key_retention_s": 86_400,
            "can_cancel": True,
            "timeout_s": 10,
            "inquire_after_s": 2,
            "case_after_s": 900,
        }
        sepa = {
            "kind": "sepa",
            "debtor_name": "Acme GmbH",
            "debtor_town": "Hamburg",
            "debtor_country": "DE",
            "outbox": "state/bank/sepa/orders",
            "inbox": "state/bank/sepa/reports",
            "inquire_after_s": 1,
        }
        sections = {"sandbox": sandbox, "sepa": sepa, **others}
        write_private(self.rails, json.dumps(sections, indent=2) + "\n")
        return self.rails

    def _lasting_port(
        self, name: str, wanted: int | None, option: str, at_first: Callable[[], int]
    ) -> int:
        port = int(self._kept(name, lambda: str(at_first()))) if wanted is None else wanted
        if port not in _PORTS:
            raise StackError(f"{port} is not a port. Choose one from 1 to 65535 with {option}.")
        if not is_free(port):
            raise StackError(
                f"Port {port} on {LOOPBACK} is in use or not allowed. "
                f"Stop what holds it, or choose another with {option}."
            )
        write_private(self.path / name, f"{port}\n")
        return port

    def _withdraw_all(self) -> None:
        self.withdraw_manifest()
        shutil.rmtree(self.start_links, ignore_errors=True)

    def _kept(self, name: str, make: Callable[[], str]) -> str:
        file = self.path / name
        if not file.exists():
            write_private(file, f"{make()}\n")
        return file.read_text().strip()
