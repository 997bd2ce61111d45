"""What the commands that sign share: the device key, its approver and the person's consent."""

from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Annotated

import typer

from paylatch._client import Client
from paylatch.cli import output
from paylatch_common.device_key import DeviceKey
from paylatch_common.errors import PaylatchError
from paylatch_common.http import Problem

KeyFile = Annotated[
    Path | None,
    typer.Option(
        "--key",
        metavar="FILE",
        envvar="PAYLATCH_DEVICE_KEY",
        help="The device key. Default: device.key in your Paylatch settings folder.",
    ),
]
Approver = Annotated[
    str | None,
    typer.Option(
        metavar="ID",
        envvar="PAYLATCH_APPROVER",
        help="Whose key it is. Needed only with an approver's token, which cannot look that up.",
    ),
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Sign without asking.")]


@dataclass(frozen=True)
class Signer:
    key: KeyFile = None
    approver: Approver = None
    yes: Yes = False

    def identify(self, client: Client, key: DeviceKey) -> str:
        try:
            return self.approver or approver_holding(client, key)
        except Problem as problem:
            if problem.status != HTTPStatus.FORBIDDEN:
                raise
            raise PaylatchError("With this token, say whose key it is: --approver ID.") from None


def _key_path(given: Path | None) -> Path:
    # Not in the working folder, where an agent or a commit could pick it up.
    return given or Path(typer.get_app_dir("paylatch"), "device.key")


def existing_key(given: Path | None) -> DeviceKey:
    if not (path := _key_path(given)).exists():
        raise PaylatchError(
            f"There is no device key at {path}. Name yours with --key, "
            "or make one with `paylatch approver enrol`."
        )
    return DeviceKey.load(path)


def existing_or_new_key(given: Path | None) -> DeviceKey:
    """A key that is there is kept, so that an enrolment can be retried."""
    if (path := _key_path(given)).exists():
        output.remark(f"Using the device key in {path}.")
        return DeviceKey.load(path)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    key = DeviceKey.generate()
    key.save(path)
    output.remark(f"Made a device key in {path}. Whoever can read it can sign as you.")
    return key


def approver_holding(client: Client, key: DeviceKey) -> str:
    for approver in client.approvers():
        if approver.public_key == key.public_key and not approver.revoked:
            return approver.id
    raise PaylatchError(
        "This device key is not enrolled in this account, or was revoked. "
        "See `paylatch approver list`."
    )


def obtain_consent(says: Mapping[str, object], question: str, *, yes: bool) -> None:
    output.remark("The statement says:", "bold")
    output.print_fields(says, indent=2, stderr=True)
    if not (yes or output.confirm(question)):
        raise PaylatchError("Nothing was signed.")
