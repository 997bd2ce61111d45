"""`paylatch approver`."""

import platform
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated
from urllib.parse import urlencode

import typer

from paylatch._client import Client
from paylatch._managed import Approver, Passkey
from paylatch.cli import output, signing
from paylatch.cli.option_groups import Commands
from paylatch.cli.persons import SomeoneElse, known_people, refuse_a_namesake, signers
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
    client, public_key = session.client, signing.existing_or_new_key(key).public_key
    founder = _founder_without_a_device_key(session)
    person, name = _holder(client, approver, person, name, presumed=founder)
    body = _enrolment(approver, person, name, device or platform.node() or "computer", public_key)
    if endorser:
        body["endorsement"] = _endorsement(client, approver, body, endorser, yes=yes)
    try:
        enrolled = client.enrol_approver(approver, **body)
    except Problem as problem:
        if problem.code != "endorsement_required":
            raise
        if person != founder or (operator := session.local_operator()) is None:
            raise _needs_endorsement(session, approver, body) from None
        output.remark(
            "Your passkey came first, so the local stack's operator vouches for this key."
        )
        with operator:
            account = client.whoami().account or ""
            enrolled = operator.client.recover_approver(account, approver, **body)
    _show_enrolled(session, enrolled)


@app.command("key")
def print_key(key: signing.KeyFile = None, as_json: AsJson = False) -> None:
    """Print this machine's public key, making the device key if there is none. Offline."""
    public_key = signing.existing_or_new_key(key).public_key
    output.remark(f"Its fingerprint is {fingerprint(public_key)}.")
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
    someone_else: SomeoneElse = False,
    yes: signing.Yes = False,
) -> None:
    """Enrol a waiting passkey or another machine's key, vouching for it with your own."""
    client = session.client
    if (body := details.enrolment(approver)) is None:
        if not someone_else:
            _refuse_a_namesakes_passkey(client, approver)
        _endorse_passkey(session, approver, signing.existing_key(key), yes=yes)
        return
    person = details.person or (approver if someone_else else None)
    body["person"], body["name"] = _holder(client, approver, person, details.name)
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


def _founder_without_a_device_key(session: Session) -> str | None:
    """On a local stack, the one person who has come in by the browser before any device key."""
    if session.local_operator() is None:
        return None
    keys = list(session.client.approvers())
    if not all(key.id.startswith("passkey-") for key in keys):
        return None
    owners = (each.id for each in session.client.people() if each.role == "owner")
    people = {key.person for key in keys if not key.revoked} if keys else set(owners)
    return people.pop() if len(people) == 1 else None


def _holder(
    client: Client, approver: str, person: str | None, name: str | None, presumed: str | None = None
) -> tuple[str, str]:
    """The ID and name of the person whose key it is, where the options leave that open."""
    known = known_people(client)
    if person is None:
        holders = {key.id: key.person for key in client.approvers() if not key.revoked}
        person = holders.get(approver, approver)
        if person not in known and presumed and name is None:
            output.remark(f"Taking this for a key of {presumed}. For someone else, give --person.")
            person = presumed
        advice = f"Give that ID as --person, or --person {approver} for someone else."
        refuse_a_namesake(person, name or person, known, advice)
    return person, name or known.get(person, person)


def _refuse_a_namesakes_passkey(client: Client, passkey: str) -> None:
    advice = "Remove them and invite them under that ID, or add --someone-else."
    for person in client.people():
        if any(each.id == passkey for each in person.passkeys):
            refuse_a_namesake(person.id, person.name, signers(client), advice)


def _needs_endorsement(session: Session, approver: str, body: Json) -> PaylatchError:
    person, public_key = body["person"], body["public_key"]
    query = {"id": approver, "person": person, "device": body["device"], "public_key": public_key}
    output.remark("An owner with a passkey can endorse it at this link:")
    output.remark(f"  {session.api.url}/console/people/new-key?{urlencode(query)}")
    output.remark("Or add --endorse-with FILE, or have someone with a device key run:")
    output.remark(
        f"  paylatch approver endorse {approver} --person {person} --device DEVICE "
        f"--public-key {public_key}"
    )
    return PaylatchError(
        f"An enrolled approver must endorse this key. Its fingerprint is {fingerprint(public_key)}."
    )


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
