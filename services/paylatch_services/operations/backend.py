"""What every way in shares: recognising a token, giving a command, reading a payment."""

import asyncio
import hmac
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Final, Literal, TypeVar

from msgspec import structs

from paylatch_schemas import commands
from paylatch_schemas.attachment import Attachment
from paylatch_schemas.commands import Caller
from paylatch_schemas.documents.fields import suggest
from paylatch_schemas.identifiers import is_account_tag, shard_of_tag, tag_of_token, token_digest
from paylatch_schemas.minting import new_token
from paylatch_schemas.rail_limits import NO_LIMITS, RailLimits
from paylatch_services.operations.background import Errands, in_background
from paylatch_services.operations.drafts import Drafts
from paylatch_services.operations.history import Arrival, History, following
from paylatch_services.operations.limits.shares import Limits
from paylatch_services.operations.purchases.kept import KeptResponses
from paylatch_services.operations.purchases.sellers import Sellers
from paylatch_services.rails import Rail
from paylatch_streams.core.access.credentials import authenticate, unknown_token
from paylatch_streams.core.access.state import Credential
from paylatch_streams.core.account import Account, find_agent, find_payment
from paylatch_streams.core.accounts.rail_limits import check_payee_name
from paylatch_streams.core.declarations import REFUSE
from paylatch_streams.core.engine.replies import Reply
from paylatch_streams.core.engine.router import COMMANDS
from paylatch_streams.core.engine.snapshots import Allowance, Snapshot
from paylatch_streams.core.envelope import ON_PROPOSALS_LANE, Authority
from paylatch_streams.core.refusals import Refusal, invalid
from paylatch_streams.kafka.client import LedgerClient
from paylatch_streams.kafka.cluster import Cluster, Unavailable
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.ledger.clock import wall_ms
from paylatch_streams.settings import claim_folder
from paylatch_streams.views.hot import HotReader

T = TypeVar("T")

EXPORTS_FOLDER: Final = "exports"  # Beside the archive, for files that are being written.

_NO_TEXTS: Final = Attachment(salt="")


@dataclass(frozen=True, slots=True)
class Principal:
    """A recognised caller. An operator has no account of its own, and names one with `within`."""

    role: Authority
    caller: Caller
    account: str = ""
    credential: Credential | None = None
    arrival: Arrival | None = None
    gives: tuple[type, ...] | None = None  # The commands that its route or page has declared.
    seen_seq: int | None = None  # What it has seen of the journal. By default, all at its arrival.
    has_left: Callable[[], Awaitable[bool]] | None = None  # Whether it has hung up since.
    token_secret: bytes | None = field(default=None, repr=False)  # So a retry mints the same.

    @property
    def agent(self) -> str | None:
        return self.credential.agent if self.credential else None

    @property
    def delegation(self) -> str | None:
        return self.credential.delegation if self.credential else None

    def mint_token(self) -> str:
        return new_token(self.account, self.token_secret)

    def within(self, account: str) -> "Principal":
        return replace(self, account=account)


OPERATOR: Final = Principal("operator", Caller("operator"))
GATEWAY: Final = Principal("operator", Caller("operator", "gateway"))  # When it acts unasked.


@dataclass
class Backend:
    cluster: Cluster
    ledger: LedgerClient
    history: History
    hot: HotReader
    rails: Mapping[str, Rail]
    limits: Limits
    sellers: Sellers
    kept: KeptResponses
    errands: Errands
    drafts: Drafts

    def check_rail(self, name: str, field: str) -> None:
        if self.rails and name not in self.rails:
            raise invalid(field, f"the rails file has no {name!r}; {suggest(name, self.rails)}")

    def limits_of(self, rail: str) -> RailLimits:
        if (adapter := self.rails.get(rail)) is None:
            return NO_LIMITS
        limits = adapter.limits()
        return limits if adapter.has_refunds else structs.replace(limits, has_refunds=False)

    def check_payee_name(self, name: str, rails: Iterable[str]) -> None:
        """The ledger checks it too, but knows only the rails that have funded the account."""
        for rail in rails:
            check_payee_name(name, rail, self.limits_of(rail))

    def spelled_for(
        self, rail: str, what: Literal["source", "destination"], text: str, field: str
    ) -> str:
        """An address as its rail spells it. That of a rail unknown here is taken as it is."""
        if (adapter := self.rails.get(rail)) is None:
            return text
        try:
            return (
                adapter.check_source(text) if what == "source" else adapter.check_destination(text)
            )
        except ValueError as error:
            raise invalid(field, str(error)) from None

    async def recognise(self, token: str, *, is_stop: bool = False) -> Principal:
        """Enough for a write, which the ledger checks again. A read also needs `confirm`."""
        operator = self.cluster.settings.operator_token
        if operator and hmac.compare_digest(token.encode(), operator.get_secret_value().encode()):
            return OPERATOR
        if (tag := tag_of_token(token)) is None:
            raise unknown_token()
        digest = token_digest(token)
        try:
            return await self._from_archive(tag, digest, may_wait=not is_stop)
        except Unavailable:
            if not is_stop:
                raise
        async with self.limits.stranger(tag):
            return await self.identify(tag, Caller("token", token_digest=digest))

    async def identify(self, tag: str, caller: Caller) -> Principal:
        """Asks the ledger, so that a stop gets through without the archive."""
        shard = shard_of_tag(tag, self.cluster.shards)
        reply = await self.ledger.ask(shard, caller, commands.Identify(tag), timeout_s=4)
        if reply.role is None or reply.account is None:
            raise unknown_token()
        self.accept(reply)
        return Principal(
            reply.role, caller, reply.account, None, self.history.arrival(reply.account)
        )

    async def _from_archive(self, tag: str, digest: str, *, may_wait: bool) -> Principal:
        arrival = self.history.arrival(self.history.account_with_tag(tag))
        with suppress(Refusal):
            return self._holder(tag, digest, arrival)
        if not (may_wait or self.history.is_current(shard_of_tag(tag, self.cluster.shards))):
            raise Unavailable("its archive is being built")
        async with self.limits.stranger(self.history.account_with_tag(tag)):
            await self.history.catch_up(shard_of_tag(tag, self.cluster.shards))
        return self._holder(tag, digest, arrival)

    async def account_with_tag(self, tag: str) -> str | None:
        if self.history.account_with_tag(tag) is None and is_account_tag(tag):
            await self.history.catch_up(shard_of_tag(tag, self.cluster.shards))
        return self.history.account_with_tag(tag)

    async def confirm(self, who: Principal) -> None:
        """Honours every revocation that this gateway has acknowledged, and notes a first use."""
        if who.credential is None:
            return
        digest = who.caller.token_digest or ""
        credential = await self.read(who, lambda a: authenticate(a, digest, wall_ms()))
        if not credential.used:
            with suppress(Unavailable):  # It will be noted at the next read.
                await self.command(replace(who, gives=None), commands.NoteTokenUse(), timeout_s=1)

    def _holder(self, tag: str, digest: str, arrival: Arrival) -> Principal:
        if (account := self.history.account_with_tag(tag)) is None:
            raise unknown_token()
        credential = self.history.peek(account, lambda a: authenticate(a, digest, wall_ms()))
        caller = Caller("token", token_digest=digest)
        return Principal(credential.role, caller, account, credential, arrival)

    async def command(
        self,
        who: Principal,
        command: commands.AccountCommand,
        attachment: Attachment | None = None,
        timeout_s: float = 4.0,
    ) -> Reply:
        """Returns once the command is in the journal. Raises Refusal or Unavailable."""
        if who.gives is not None and type(command) not in who.gives:
            raise TypeError(f"{type(command).__name__} is missing from this request's `giving`")
        if who.agent is not None:  # Kafka stores the request even if the ledger refuses it.
            self.limits.quota.charge((who.account, who.agent), command, attachment, wall_ms())
        declared, is_unsure = COMMANDS[type(command)], False
        # A monitor can only raise a risk level, which undoes nothing.
        can_be_late = declared.when_late is REFUSE and who.role != "monitor"
        seen_seq = who.seen_seq if can_be_late else None
        if can_be_late and seen_seq is None:
            arrival = who.arrival or self.history.arrival(who.account)
            try:
                seen_seq = await self.history.seq_at(who.account, arrival)
            except Unavailable:
                if not declared.is_stop:
                    raise
            if seen_seq is None:
                seen_seq, is_unsure = arrival.known_seq, True
        reply = await self.ledger.ask(
            self.history.shard_of(who.account),
            who.caller,
            command,
            lane=Topic.PROPOSALS if who.role in ON_PROPOSALS_LANE else Topic.CONTROLS,
            account=who.account,
            seen_seq=seen_seq,
            attachment=attachment,
            timeout_s=timeout_s,
        )
        if is_unsure and reply.refused is not None and reply.refused.code == "changed_meanwhile":
            raise Unavailable("it cannot tell whether a change came before this request or after")
        return self.accept(reply)

    def accept(self, reply: Reply) -> Reply:
        if reply.account is not None:
            self.history.note_answered(reply.account, reply.seq)
        if (refused := reply.refused) is not None:
            raise Refusal(refused.kind, refused.code, refused.detail, refused.field)
        return reply

    async def read(self, who: Principal, look: Callable[[Account], T]) -> T:
        return await self.history.read(who.account, look)

    async def texts(self, who: Principal, digest: str | None) -> Attachment:
        """The free text under this digest. Every field is None if it has none, or was erased."""
        return await self.history.attachment(who.account, digest) or _NO_TEXTS

    async def catch_up(self, who: Principal, topic: Topic = Topic.JOURNAL) -> None:
        await self.history.catch_up(self.history.shard_of(who.account), topic)

    async def catch_up_everywhere(self) -> None:
        await asyncio.gather(*map(self.history.catch_up, range(self.cluster.shards)))

    async def payment(self, who: Principal, intent_id: str) -> Snapshot:
        asking = (who.agent, who.delegation)
        return await self.read(who, lambda a: Snapshot.of(a, find_payment(a, intent_id, *asking)))

    async def allowance(self, who: Principal, agent_id: str) -> Allowance:
        """Only for display. Nothing that Redis says may change what else this gateway answers."""
        least_seq = self.history.known_seq(who.account)
        with suppress(ValueError):
            found = await self.hot.allowance(who.account, agent_id, least_seq)
            if found is not None and who.agent in (None, agent_id):
                return found[1]
        return await self.read(who, lambda a: Allowance.of(a, find_agent(a, agent_id, who.agent)))


@asynccontextmanager
async def open_backend(cluster: Cluster, rails: Mapping[str, Rail]) -> AsyncIterator[Backend]:
    async with AsyncExitStack() as stack:
        folder = stack.enter_context(claim_folder(cluster.settings.data, "gateway"))
        shutil.rmtree(folder / EXPORTS_FOLDER, ignore_errors=True)  # What a crash left there.
        history = await stack.enter_async_context(following(cluster, folder))
        ledger = await stack.enter_async_context(LedgerClient(cluster))
        await stack.enter_async_context(in_background(history.memory.keep_attesting(ledger)))
        hot = HotReader(cluster.settings.redis_url, cluster.incarnation)
        stack.push_async_callback(hot.close)
        sellers = Sellers(cluster.settings.fetch_allow)
        stack.push_async_callback(sellers.close)
        errands, limits = Errands(), Limits(cluster.settings)
        kept = KeptResponses(cluster.settings, cluster.ledger_id, errands)
        stack.push_async_callback(kept.close)
        stack.push_async_callback(errands.finish)
        drafts = Drafts(cluster.settings.redis_url, cluster.ledger_id)
        stack.push_async_callback(drafts.close)
        yield Backend(cluster, ledger, history, hot, rails, limits, sellers, kept, errands, drafts)
