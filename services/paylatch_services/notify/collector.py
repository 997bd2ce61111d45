"""Collects notices from a shard's journal, and URLs and email addresses from its attachments."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from typing import Final, NamedTuple, Self, TypeVar

import msgspec
from confluent_kafka import Message
from pydantic import SecretStr

from paylatch_schemas import events as e
from paylatch_schemas.attachment import Attachment
from paylatch_schemas.entry import Entry
from paylatch_services.notify.courier import Target
from paylatch_services.notify.letters import mails_of
from paylatch_services.notify.notices import Notice, notices_of
from paylatch_services.operations.deliveries import Address
from paylatch_services.operations.webhooks import signing_secret
from paylatch_streams.core.account import Account
from paylatch_streams.core.accounts.state import Webhook
from paylatch_streams.core.engine.replica import Replica
from paylatch_streams.following.follower import Follower
from paylatch_streams.following.store import Bookmark, Store
from paylatch_streams.kafka.cluster import Cluster, Partition, offset_of
from paylatch_streams.kafka.reader import Reader, Stopped, entries_in
from paylatch_streams.kafka.topics import Topic

T = TypeVar("T")

_BATCH: Final = 500
_CONTACTS_BATCH: Final = 5000


class Removed(NamedTuple):
    address: Address


class Owed(NamedTuple):
    address: Address
    notice: Notice


class Collector:
    """Its methods block. Call one at a time, except for `look`."""

    def __init__(self, cluster: Cluster, shard: int, store: Store, queued_before: int) -> None:
        self._cluster, self._shard, self._store = cluster, shard, store
        self._lock = threading.Lock()  # Of the replica.
        self._queued_before = queued_before
        self._attachments = (Topic.ATTACHMENTS, shard)
        if store.bookmark and store.bookmark.offset >= queued_before:
            store.wipe()  # A store that is ahead of the outbox would pass over notices.
        self._replica = Replica(cluster.ledger_id, store, decides=False)
        self._unsaved: Bookmark | None = None
        self._contacts: dict[str, str] = {}
        self._contacts_end = cluster.end_offset(*self._attachments)
        self._webhooks: dict[Address, Webhook] = {
            Address(account.id, webhook.id): webhook
            for account in self._replica.accounts()
            for webhook in account.webhooks.values()
            if not webhook.removed
        }

    def __enter__(self) -> Self:
        last = {(Topic.JOURNAL, self._shard): self._store.bookmark}
        with ExitStack() as readers:
            self._journal = readers.enter_context(Follower(self._cluster, last))
            self._texts = readers.enter_context(Reader(self._cluster, {self._attachments: 0}))
            self._readers = readers.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._readers.close()

    @property
    def is_current(self) -> bool:
        """Until it is, `targets` may name a webhook that has since been removed or moved."""
        return self._journal.is_current

    @property
    def unsaved_position(self) -> int | None:
        if self._unsaved is None:
            return None
        return max(self._unsaved.offset + 1, self._queued_before)

    def save(self) -> None:
        if self._unsaved is not None:
            with self._lock:
                self._store.save(self._replica.take_changes(), self._unsaved)
            self._unsaved = None

    def targets(self, key: SecretStr) -> dict[Address, Target]:
        return {address: self._target(address, row, key) for address, row in self._webhooks.items()}

    def look(self, account: str, at: Callable[[Account], T]) -> T:
        with self._lock:
            return at(self._replica.account(account))

    def contact(self, account: str, attachment: str | None) -> str | None:
        """The URL or email address in an attachment. It does not block."""
        return self._contacts.get(f"{account}/{attachment}")

    def read(self, stop: threading.Event) -> tuple[list[Owed | Removed], bool]:
        """What the next entries ask of the outbox, and whether `targets` may have changed."""
        changes: list[Owed | Removed] = []
        retarget = has_invited = False
        for entry, record in entries_in(self._journal.read(0.25, _BATCH)):
            with self._lock:
                if self._replica.apply(entry):
                    retarget |= self._note_webhooks(entry)
                    has_invited |= any(isinstance(fact, e.PersonInvited) for fact in entry.events)
                    if offset_of(record) >= self._queued_before:
                        changes += self._changes_of(entry)
            self._unsaved = Bookmark.at(entry, record)
        if retarget or has_invited:
            self._contacts_end = self._cluster.end_offset(*self._attachments)
        retarget |= self._note_contacts(self._texts.read(0, _CONTACTS_BATCH))
        end = {self._attachments: self._contacts_end}
        with suppress(Stopped):  # The changes must still reach the outbox.
            for batch in self._texts.read_to(end, stop, _CONTACTS_BATCH):
                retarget |= self._note_contacts(batch)
        return changes, retarget

    def _changes_of(self, entry: Entry) -> Iterator[Owed | Removed]:
        for fact in entry.events:
            if isinstance(fact, e.WebhookRemoved):
                yield Removed(Address(entry.account, fact.webhook))
            elif isinstance(fact, e.PersonRemoved):
                yield Removed(Address.of_person(entry.account, fact.person))
        account = self._replica.account(entry.account)
        # Notices wait for a missing webhook key, since an owner asked for them. Mail does not.
        yield from map(Owed._make, notices_of(entry, account))
        if self._cluster.settings.smtp_url is not None:
            yield from map(Owed._make, mails_of(entry, account))

    def _note_webhooks(self, entry: Entry) -> bool:
        facts = [fact for fact in entry.events if isinstance(fact, e.WebhookSet | e.WebhookRemoved)]
        for fact in facts:
            address = Address(entry.account, fact.webhook)
            self._webhooks[address] = self._replica.account(entry.account).webhooks[fact.webhook]
            if self._webhooks[address].removed:
                del self._webhooks[address]
        return bool(facts)

    def _note_contacts(self, batch: Mapping[Partition, list[Message]]) -> bool:
        changed = False
        for record in batch.get(self._attachments, []):
            key, value = (record.key() or b"").decode(errors="replace"), record.value()
            if value is None:
                changed |= self._contacts.pop(key, None) is not None
            elif b'"url":' in value or b'"email":' in value:
                with suppress(msgspec.DecodeError, UnicodeError):
                    attachment = msgspec.json.decode(value, type=Attachment)
                    # A purchase's URL is no contact, and there may be millions of them.
                    contact = None if attachment.method else attachment.url or attachment.email
                    if contact is not None and key.endswith(f"/{attachment.digest}"):
                        self._contacts[key], changed = contact, True
        return changed

    def _target(self, address: Address, webhook: Webhook, key: SecretStr) -> Target:
        secret = signing_secret(key, self._cluster.ledger_id, *address, webhook.terms.nonce)
        return Target(self.contact(address.account, webhook.attachment), secret)
