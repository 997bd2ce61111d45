"""Lets the commands that work on Kafka itself find a local stack, and their credentials for it."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Final

import typer
from pydantic import SecretStr

from paylatch_infra.ports import LOOPBACK, is_listening
from paylatch_services.commands.dev_folder import DevFolder, user_state
from paylatch_services.commands.mistakes import Misconfigured
from paylatch_streams.settings import Settings

DEFAULT_DATA: Final = Path(".paylatch")
DataFolder = Annotated[
    Path, typer.Option("--data", metavar="DIR", help="The folder of a `paylatch dev`, if any.")
]


def note_stack(folder: DevFolder) -> None:
    """So that its broker's address leads to it from any working directory."""
    with suppress(OSError):
        (stacks := user_state() / "stacks").mkdir(mode=0o700, parents=True, exist_ok=True)
        (stacks / str(folder.broker_port())).write_text(str(folder.path))


def find_stack(settings: Settings, data: Path) -> DevFolder | None:
    """The one at PAYLATCH_KAFKA or, if that is not set, in `data`. None if credentials are set."""
    if settings.has_kafka_credentials:
        return None
    candidates = [DevFolder(data)]
    if "kafka" in settings.model_fields_set:
        host, _, port = settings.kafka.rpartition(":")
        if host not in (LOOPBACK, "localhost") or not port.isdecimal():
            return None
        with suppress(OSError):
            candidates.append(DevFolder(Path((user_state() / "stacks" / port).read_text())))
        candidates = [each for each in candidates if each.broker_port() == int(port)]
    for folder in candidates:
        # A stack that is down has no claim to a port that something else now listens on.
        if (at := folder.broker_port()) and (folder.is_claimed() or not is_listening(at)):
            return folder
    return None


def settings_of(folder: DevFolder, user: str, base: Settings) -> Settings:
    is_admin = user == "admin"
    return base.model_copy(
        update={
            "kafka": f"{LOOPBACK}:{folder.broker_port()}",
            **dict.fromkeys(("kafka_ca", "kafka_cert", "kafka_key", "kafka_aws_region")),
            "kafka_properties": {},
            "kafka_tls": False,
            "kafka_mechanism": "PLAIN" if is_admin else "SCRAM-SHA-512",
            "kafka_user": "paylatch-admin" if is_admin else f"{base.topic_prefix}-{user}",
            "kafka_password": SecretStr(folder.password("kafka", user)),
        }
    )


def as_user(user: str, settings: Settings, data: Path) -> Settings:
    """The settings as they are, unless they lead to a local stack."""
    if (folder := find_stack(settings, data)) is None:
        return settings
    if not folder.is_claimed():
        raise Misconfigured(f"the stack in {folder.path} is not running. Start `paylatch dev`")
    return settings_of(folder, user, settings)
