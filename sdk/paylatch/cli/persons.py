"""Keeps one human from becoming two people, whose signatures would both count."""

from collections.abc import Mapping
from typing import Annotated

import typer

from paylatch._client import Client
from paylatch_common.errors import PaylatchError
from paylatch_common.namesakes import namesakes

SomeoneElse = Annotated[
    bool, typer.Option("--someone-else", help="They are not the person whom their name resembles.")
]


def signers(client: Client) -> dict[str, str]:
    return {key.person: key.name for key in client.approvers() if not key.revoked}


def known_people(client: Client) -> dict[str, str]:
    return signers(client) | {person.id: person.name for person in client.people()}


def refuse_a_namesake(id: str, name: str, known: Mapping[str, str], advice: str) -> None:
    if alike := namesakes(id, name, known):
        listed = " or ".join(f"{their_name} ({their_id})" for their_id, their_name in alike.items())
        raise PaylatchError(
            f"{id} is probably {listed}, and one person with two IDs could approve twice. {advice}"
        )
