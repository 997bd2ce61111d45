"""`paylatch approver`."""

import platform
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from paylatch._client import Client
from paylatch._managed import Approver, Passkey
from paylatch.cli import output, signing
from paylatch.cli.option_groups import Commands
from paylatch.cli.session import AsJson, Columns, OperatorSession, Session
from paylatch_common.device_key import DeviceKey
from paylatch_common.errors import PaylatchError
from paylatch_common.http import Json, Problem
from paylatch_schemas.passkeys import fingerprint

app = Commands()

ApproverId = Annotated[str, typer.Argument(help="One person's one device, such as maria.")]
Name = Annotated[str | None, typer.Option(help="The person's name. Default: the person's ID.")]
Person = Annotated[
    str | None, typer.Option(metavar="ID", help="Shared by one person's devices. Default: the ID.")
]
KeyId = Annotated[
    str, typer.Argument(help="A passkey from `paylatch people list`, or a new ID for a device key.")
]


@dataclass(frozen=True)
class KeyDetails:
    public_key: Annotated[
        str | None,
        typer.Option(metavar="BASE64", help="What `paylatch approver key` prints on that device."),
    ] = None
    device: Annotated[str | None, typer.Option(help="The device that holds the key.")] = None
    name: Name = None
    person: Person = None

    def enrolment(self, approver: str) -> Json | None:
        """None for a passkey, whose details the gateway has already."""
        if self.public_key is not None and self.device is not None:
            return _enrolment(approver, self.person, self.name, self.device, self.public_key)
        if approver.startswith("passkey-") and self == KeyDetails():
            return None
        raise PaylatchError(
            "A device key needs both --public-key and --device. "
            "A passkey needs only its ID, from `paylatch people list`."
        )


@app.command()
def enrol(
    session: Session,
    approver: ApproverId,
    name: Name = None,
    device: Annotated[str | None, typer.Option(help="Default: this machine's name.")] = None,
    person: Person = None,
    key: signing.KeyFile = None,
    endorse_with: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="An enrolled key. Every key after the first needs one."),
    ] = None,
    yes: signing.Yes = False,
) -> None:
    """Enrol this machine's device key, making it if there is none."""
    endorser = signing.existing_key(endorse_with) if endorse_with else None
    public_key = signing.existing_or_new_key(key).public_key
    body = _enrolment(approver, person, name, device or platform.node() or "computer", public_key)
    if endorser:
        body["endorsement"] = _endorsement(session.client, approver, body, endorser, yes=yes)
    try:
        _show_enrolled(session, session.client.enrol_approver(approver, **body))
    except Problem as problem:
        if problem.code != "endorsement_required":
            raise
        raise PaylatchError(
            "An enrolled approver must endorse this key. Add --endorse-with FILE, or have one run: "
            f"paylatch approver endorse {approver} --device DEVICE --public-key {public_key}"
        ) from None


@app.command("key")
def print_key(key: signing.KeyFile = None, as_json: AsJson = False) -> None:
    """Print this machine's public key, making the device key if there is none. Offline."""
    public_key = signing.existing_or_new_key(key).public_key
    if as_json:
        output.print_json({"public_key": public_key})
    else:
        output.say(public_key)


@app.command()
def endorse(
    session: Session,
    approver: KeyId,
    details: KeyDetails,
    key: signing.KeyFile = None,
    yes: signing.Yes = False,
) -> None:
    """Enrol a waiting passkey or another machine's key, vouching for it with your own."""
    if (body := details.enrolment(approver)) is None:
        _endorse_passkey(session, approver, signing.existing_key(key), yes=yes)
        return
    client = session.client
    endorsement = _endorsement(client, approver, body, signing.existing_key(key), yes=yes)
    _show_enrolled(session, client.enrol_approver(approver, **body, endorsement=endorsement))


@app.command()
def recover(
    session: OperatorSession,
    approver: KeyId,
    account: Annotated[str, typer.Option(metavar="ID", help="The account.")],
    details: KeyDetails,
) -> None:
    """Enrol a key that nobody can endorse. For the operator, and the journal shows it."""
    if (body := details.enrolment(approver)) is None:
        _show_passkey(session, session.client.recover_passkey(account, approver))
        return
    _show_enrolled(session, session.client.recover_approver(account, approver, **body))


@app.command("list")
def list_approvers(session: Session) -> None:
    """List who may sign."""
    columns: Columns = {
        "Approver": "id",
        "Person": "person",
        "Name": "name",
        "Device": "device",
        "State": output.credential_state,
        "Public key": "public_key",
    }
    session.show_list(session.client.approvers(), "approvers", columns)


@app.command()
def revoke(session: Session, approver: ApproverId) -> None:
    """Stop a key from signing. Unsent payments that it approved wait for approval again."""
    revoked = session.client.revoke_approver(approver)
    session.show_done(revoked, f"Revoked approver {approver}.")


def _enrolment(
    approver: str, person: str | None, name: str | None, device: str, public_key: str
) -> Json:
    person = person or approver
    return {"person": person, "name": name or person, "device": device, "public_key": public_key}


def _show_enrolled(session: Session, enrolled: Approver) -> None:
    session.show_done(enrolled, f"Enrolled {enrolled.id}, on {enrolled.device}.")


def _show_passkey(session: Session, passkey: Passkey) -> None:
    whose = f"{passkey.person}'s passkey on {passkey.device}"
    session.show_done(passkey, f"Enrolled {whose}, with the fingerprint {passkey.fingerprint}.")


def _endorse_passkey(session: Session, passkey: str, key: DeviceKey, *, yes: bool) -> None:
    endorser = signing.approver_holding(session.client, key)
    statement = session.client.review_passkey(passkey)
    says = {
        "Passkey": statement.approver,
        "Person": statement.person,
        "Fingerprint": fingerprint(statement.public_key),
        "Account": statement.account,
    }
    question = "Do they see this fingerprint under My devices, and may it approve payments?"
    signing.obtain_consent(says, question, yes=yes)
    signed = key.signed(endorser, statement.text)
    _show_passkey(session, session.client.enrol_passkey(passkey, endorsement=signed))


def _endorsement(client: Client, approver: str, body: Json, key: DeviceKey, *, yes: bool) -> Json:
    endorser = signing.approver_holding(client, key)
    statement = client.review_approver(
        approver, public_key=body["public_key"], person=body["person"]
    )
    says = {
        "Approver": statement.approver,
        "Person": statement.person,
        "Public key": statement.public_key,
        "Replaces": f"their key of entry {statement.replaces_seq}"
        if statement.replaces_seq
        else None,
        "Account": statement.account,
    }
    signing.obtain_consent(says, "Let this key approve the account's payments?", yes=yes)
    return key.signed(endorser, statement.text)
