"""`paylatch people`."""

from operator import attrgetter
from typing import Annotated

import typer

from paylatch._operations.access import PersonRole
from paylatch.cli import output
from paylatch.cli.option_groups import Commands
from paylatch.cli.persons import SomeoneElse, known_people, refuse_a_namesake
from paylatch.cli.session import Columns, Session

app = Commands()

PersonId = Annotated[str, typer.Argument(help="The person's ID, such as maria.")]


@app.command()
def invite(
    session: Session,
    person: PersonId,
    role: Annotated[
        PersonRole, typer.Option(help="An approver only approves; an auditor only reads.")
    ],
    name: Annotated[str | None, typer.Option(help="Their full name. Default: the ID.")] = None,
    email: Annotated[str | None, typer.Option(help="Where to tell them of what waits.")] = None,
    language: Annotated[str, typer.Option(help="Of their emails: en or zh-Hans.")] = "en",
    someone_else: SomeoneElse = False,
) -> None:
    """Print a link that signs them in once. For a known person, this replaces their details."""
    if not someone_else:
        what_to_do = "Invite them under that ID, or add --someone-else."
        refuse_a_namesake(person, name or person, known_people(session.client), what_to_do)
    invitation = session.client.invite_person(
        person, name=name or person, role=role, email=email, language=language
    )
    advice = f"Send this link to {person} yourself. It works once, within three days."
    session.show_secret(invitation, "link", advice)


@app.command("list")
def list_people(session: Session) -> None:
    """List who may use the console, with their passkeys."""
    people = list(session.client.people())
    columns: Columns = {
        "Person": "id",
        "Name": "name",
        "Role": "role",
        "Invited until": "invitation_expires_at",
    }
    session.show_list(people, "people", columns)
    passkeys = [passkey for person in people for passkey in person.passkeys]
    if passkeys and not session.as_json:
        output.say("")
        output.print_rows(
            ["Passkey", "Person", "Device", "Fingerprint", "May approve"],
            map(attrgetter("id", "person", "device", "fingerprint", "may_approve"), passkeys),
        )


@app.command()
def sessions(session: Session) -> None:
    """List the browsers that are signed in to the console."""
    columns: Columns = {
        "Session": "id",
        "Person": "person",
        "Began": "began_at",
        "With": "began_with",
        "Devices": lambda each: ", ".join(each["devices"]) or None,
    }
    listed = [each for person in session.client.people() for each in person.document["sessions"]]
    session.show_list(listed, "sessions", columns)


@app.command("end-session")
def end_session(
    session: Session, id: Annotated[str, typer.Argument(help="From `paylatch people sessions`.")]
) -> None:
    """Sign one browser out. If its device is lost, revoke its passkey too."""
    session.show_done(session.client.end_session(id), f"Ended {id}.")


@app.command()
def remove(session: Session, person: PersonId) -> None:
    """End their sessions and revoke their keys. Unsent payments that they approved wait again."""
    session.show_done(session.client.remove_person(person), f"Removed {person}.")
