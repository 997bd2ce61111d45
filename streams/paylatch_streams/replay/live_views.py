"""Holds what Redis and a gateway show against every state that the journal went through.

A view that shows an earlier state lags. One that shows a state that never was disagrees.
"""

import asyncio
import json
import sqlite3
from collections.abc import Iterator
from typing import Final, Literal

import msgspec
import redis
from pydantic import ValidationError

from paylatch_common.errors import PaylatchError
from paylatch_common.http import Api, route
from paylatch_schemas import events as e
from paylatch_schemas.entry import Entry
from paylatch_schemas.times import parse_time
from paylatch_streams.core.account import Account
from paylatch_streams.core.engine.snapshots import Allowance
from paylatch_streams.core.tables import encode_row
from paylatch_streams.ledger.clock import wall_ms
from paylatch_streams.replay.documents import (
    Document,
    budget_document,
    differences,
    payment_document,
)
from paylatch_streams.replay.findings import Finding, Findings, Tally
from paylatch_streams.settings import Settings
from paylatch_streams.views.access import ping_redis
from paylatch_streams.views.hot import HotReader

View = Literal["redis", "gateway"]
_Subject = Literal["payment", "budget"]

_REDIS_TIMEOUT_S: Final = 3
_TABLES: Final = """
    CREATE TABLE states (subject, id, seq, state, PRIMARY KEY (subject, id, seq)) WITHOUT ROWID;
    CREATE TABLE shown (view, subject, id, seq, document, PRIMARY KEY (view, subject, id));
"""


class LiveViews:
    """Observe the views, then `note` the rest of the journal, and only then `judge`."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.executescript(_TABLES)

    def note(self, account: Account, entry: Entry) -> None:
        """Takes the account as it is just after the entry."""
        policies = (f for f in entry.events if isinstance(f, e.PolicySet | e.PolicyPayeeSet))
        agents = {fact.agent for fact in policies}
        for intent_id in {f.intent_id for f in entry.events if isinstance(f, e.PaymentFact)}:
            payment = account.payments[intent_id]
            agents.add(payment.terms.agent)
            self._note_state("payment", intent_id, entry.seq, payment_document(payment))
        for agent_id in agents:
            allowance = Allowance.of(account, account.agents[agent_id])
            self._note_state("budget", agent_id, entry.seq, allowance)

    def observe_gateway(self, api: Api) -> None:
        for agent in api.items(route("agents")):
            budget = api.get(route("agents", agent["id"], "budget"))
            self._note_shown("gateway", "budget", agent["id"], None, budget)
        for payment in api.items(route("payments")):
            self._note_shown("gateway", "payment", payment["intent_id"], None, payment)

    def observe_redis(self, url: str, incarnation: str, account: Account) -> None:
        async def read() -> None:
            reader = HotReader(url, incarnation)
            try:
                for agent in account.agents.values():
                    if held := await reader.allowance(account.id, agent.id, 0):
                        budget = budget_document(held[1], wall_ms())
                        self._note_shown("redis", "budget", agent.id, held[0], budget)
            finally:
                await reader.close()

        try:
            asyncio.run(read())
        except ValueError as error:
            raise PaylatchError(f"Redis holds a value that cannot be read: {error}.") from None

    def judge(self, view: View, findings: Findings, observed_at_seq: int, head_seq: int) -> Tally:
        compared, behind, since_seq = 0, 0, head_seq
        query = "SELECT subject, id, seq, document FROM shown WHERE view = ? ORDER BY rowid"
        for subject, name, seq, document in self._database.execute(query, (view,)):
            compared += 1
            outdated_seq: int | None = None
            if seq is not None and seq > head_seq:
                differing = f"it claims entry {seq}, and the journal ends at {head_seq}"
            else:
                differing, outdated_seq = self._match(subject, name, seq, json.loads(document))
            if differing:
                detail = f"{view} shows {subject} {name} as it never was: {differing}"
                intent_id = name if subject == "payment" else None
                findings.add(Finding("view_differs", seq, intent_id, detail))
            elif outdated_seq is not None and outdated_seq <= observed_at_seq:
                behind, since_seq = behind + 1, min(since_seq, outdated_seq)
        if view == "gateway":
            for seq in self._unlisted(findings, observed_at_seq):
                behind, since_seq = behind + 1, min(since_seq, seq)
        return Tally(compared, behind, since_seq if behind else None)

    def _match(
        self, subject: _Subject, name: str, claimed_seq: int | None, shown: Document
    ) -> tuple[str, int | None]:
        """How it differs if no state fits; else the entry that outdated the newest that does."""
        differing, following_seq = "", None
        query = "SELECT seq, state FROM states WHERE subject = ? AND id = ? ORDER BY seq DESC"
        for seq, state in self._database.execute(query, (subject, name)):
            here = differences(shown, _as_shown(subject, state, shown))
            if claimed_seq is None or seq <= claimed_seq:
                if not here:
                    return "", following_seq
                differing = differing or here
                if claimed_seq is not None:  # A view that names its entry gets no other.
                    break
            following_seq = seq if here else following_seq
        return differing or "the journal does not have it", None

    def _unlisted(self, findings: Findings, observed_at_seq: int) -> Iterator[int]:
        """Gives the entries of what is too new to be listed, and finds what was left out."""
        newest_listed = 0
        for subject, name, seq, is_listed in self._database.execute(
            "SELECT subject, id, min(seq) AS first, EXISTS (SELECT 1 FROM shown WHERE"
            " view = 'gateway' AND shown.subject = states.subject AND shown.id = states.id)"
            " FROM states GROUP BY subject, id ORDER BY first DESC"
        ):
            if is_listed:
                newest_listed = max(newest_listed, seq if subject == "payment" else 0)
            elif seq > observed_at_seq:
                continue
            elif seq > newest_listed or subject != "payment":
                yield seq
            else:
                detail = f"gateway leaves out payment {name}, and lists later payments"
                findings.add(Finding("view_differs", seq, name, detail))

    def _note_state(self, subject: _Subject, name: str, seq: int, state: object) -> None:
        values = (subject, name, seq, encode_row(state))
        self._database.execute("INSERT INTO states VALUES (?, ?, ?, ?)", values)

    def _note_shown(
        self, view: View, subject: _Subject, name: str, seq: int | None, document: Document
    ) -> None:
        values = (view, subject, name, seq, json.dumps(document))
        self._database.execute("REPLACE INTO shown VALUES (?, ?, ?, ?, ?)", values)


def _as_shown(subject: _Subject, state: bytes, shown: Document) -> Document:
    """A budget is drawn for the day that the view drew it for, so midnight cannot part them."""
    if subject == "payment":
        return msgspec.msgpack.decode(state, type=Document)
    allowance = msgspec.msgpack.decode(state, type=Allowance)
    return budget_document(allowance, parse_time(shown["daily"]["resets_at"]) - 1)


def require_redis(url: str) -> str:
    """The reader takes an outage for an empty cache, which would pass for agreement.

    Returns the URL to open, with the password and the CA of the settings.
    """
    try:
        url = Settings(redis=url).redis_url
        ping_redis(url, _REDIS_TIMEOUT_S)
    except ValidationError as error:
        raise PaylatchError(f"Redis cannot be read: {error.errors()[0]['msg']}") from None
    except (redis.RedisError, ValueError) as error:
        raise PaylatchError(f"Redis cannot be read: {error}") from None
    return url
