"""Erasing free text. The journal keeps only its salted digest, so the chain stays whole."""

from typing import Final

from pydantic import BaseModel, Field

from paylatch_schemas.commands import EraseText
from paylatch_schemas.entry import unseal
from paylatch_services.operations.backend import Backend, Principal
from paylatch_streams.core.account import Account, find_payment
from paylatch_streams.core.refusals import Refusal, not_found
from paylatch_streams.kafka.topics import Topic

_IN_ONE_ENTRY: Final = 500
_IN_ONE_REQUEST: Final = 20 * _IN_ONE_ENTRY


class Erased(BaseModel):
    erased: int = Field(description="How many attachments this request erased.")
    more: bool = Field(False, description="If so, send the request again.")


async def _see_everything(backend: Backend, who: Principal) -> None:
    await backend.confirm(who)
    for topic in (Topic.JOURNAL, Topic.ATTACHMENTS):
        await backend.catch_up(who, topic)


async def _erase(backend: Backend, who: Principal, digests: list[str]) -> None:
    for start in range(0, len(digests), _IN_ONE_ENTRY):
        await backend.command(who, EraseText(tuple(digests[start:][:_IN_ONE_ENTRY])))
    await backend.history.settle(who.account)


async def erase_payment(backend: Backend, who: Principal, intent_id: str) -> Erased:
    archive = backend.history.archive

    def look(account: Account) -> list[str]:
        find_payment(account, intent_id)
        lines = archive.lines_of_payment(account.id, intent_id)
        digests = (unseal(line).attachment for line in lines)
        return [each for each in digests if each and archive.attachment(account.id, each)]

    await _see_everything(backend, who)
    digests = await backend.read(who, look)
    await _erase(backend, who, digests)
    await backend.kept.erase(who.account, intent_id)
    return Erased(erased=len(digests))


async def erase_account(backend: Backend, who: Principal) -> Erased:
    def look(account: Account) -> list[str]:
        if not account.is_open:
            raise not_found("account", account.id)
        is_closed = account.setup.state == "closed"
        if who.role == "operator" and not is_closed:
            detail = f"Account {account.id!r} is not closed, so only its owner can erase its text."
            raise Refusal("conflict", "not_closed", detail)
        addressees = (*account.webhooks.values(), *(() if is_closed else account.people.values()))
        in_use = {each.attachment for each in addressees if not each.removed}
        most = _IN_ONE_REQUEST + len(in_use) + 1
        found = backend.history.archive.unerased(account.id, most)
        return [digest for digest in found if digest not in in_use]

    await _see_everything(backend, who)
    digests = await backend.read(who, look)
    await _erase(backend, who, batch := digests[:_IN_ONE_REQUEST])
    await backend.kept.erase(who.account)
    return Erased(erased=len(batch), more=len(digests) > len(batch))
