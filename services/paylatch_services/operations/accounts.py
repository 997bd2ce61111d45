"""Opening an account and creating an agent. Each gets a first token, which is shown once."""

from typing import Annotated

from pydantic import AfterValidator, Field

from paylatch_schemas import commands
from paylatch_schemas.documents.fields import Document, Id, Line
from paylatch_schemas.documents.policy import PolicyDocument
from paylatch_schemas.identifiers import token_digest
from paylatch_schemas.minting import new_token
from paylatch_schemas.payments import Funding
from paylatch_schemas.policy import Policy
from paylatch_schemas.times import timezones
from paylatch_services.operations.backend import Backend, Principal
from paylatch_services.operations.rails.limits import note_limits_of
from paylatch_streams.core.accounts.policies import check_policy


class FundingSource(Document):
    id: Id
    rail: Id
    source: Line


def _known_zone(name: str) -> str:
    if name not in timezones():
        raise ValueError(f"{name!r} is not a known time zone; use a name such as Europe/Amsterdam")
    return name


def _distinct(sources: list[FundingSource]) -> list[FundingSource]:
    if len({source.id for source in sources}) < len(sources):
        raise ValueError("each funding source needs an ID of its own")
    return sources


class FundingDocument(Document):
    funding: Annotated[list[FundingSource], Field(max_length=100), AfterValidator(_distinct)]

    def on_rails_of(self, backend: Backend) -> tuple[Funding, ...]:
        for index, source in enumerate(self.funding):
            backend.check_rail(source.rail, f"funding.{index}.rail")
        return tuple(
            Funding(
                each.id,
                each.rail,
                backend.spelled_for(each.rail, "source", each.source, f"funding.{index}.source"),
            )
            for index, each in enumerate(self.funding)
        )


class NewAccount(FundingDocument):
    id: Id
    timezone: Annotated[Line, AfterValidator(_known_zone)]


async def open_account(backend: Backend, who: Principal, account: NewAccount) -> str:
    token = new_token(account.id)
    command = commands.OpenAccount(
        account.timezone, account.on_rails_of(backend), token_digest(token)
    )
    await backend.command(who.within(account.id), command)
    await note_limits_of(backend, account.id, command.funding)
    return token


async def grant_funding(backend: Backend, who: Principal, document: FundingDocument) -> None:
    funding = document.on_rails_of(backend)
    # First, so that no intent is decided without them.
    await note_limits_of(backend, who.account, funding)
    await backend.command(who, commands.SetFunding(funding))


async def add_agent(backend: Backend, who: Principal, id: str, policy: PolicyDocument) -> str:
    token = who.mint_token()
    await backend.command(who, commands.CreateAgent(id, sendable(policy), token_digest(token)))
    return token


def sendable(document: PolicyDocument) -> Policy:
    """The ledger checks it too, but would never see one that is too large for Kafka."""
    check_policy(policy := document.to_policy())
    return policy
