"""Collects notices from a shard's journal, and URLs and email addresses from its attachments."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Final, NamedTuple, Self, TypeVar

import msgspec
from confluent_kafka import Message
from pydantic import SecretStr

from paylatch_schemas import events as e
from paylatch_schemas.attachment import Attachment
from paylatch_schemas.entry import Entry
from paylatch_services.notify.journal import Journal
from paylatch_services.notify.notice import Notice
from paylatch_services.operations.deliveries import Address
from paylatch_streams.core.account import Account
from paylatch_streams.core.accounts.state import Webhook
from paylatch_streams.core.engine.replica import Replica
from paylatch_streams.following.store import Bookmark, Store
from paylatch_streams.kafka.cluster import Cluster, Partition, offset_of
from paylatch_streams.kafka.reader import Reader, Stopped
from paylatch_streams.kafka.topics import Topic

if TYPE_CHECKING:
    from paylatch_services.notify.courier import Target

T = TypeVar("T")

_PARTIAL: Final = "partial"  # In a bookmark: an account had only some of its entries.
_MOST_UNSAVED: Final = 20_000  # Entries.
_CONTACTS_BATCH: Final = 5000


class Removed(NamedTuple):
    address: Address


class Owed(NamedTuple):
    address: Address
    notice: Notice


def _key_of(record: Message) -> str:
    return (record.key() or b"").decode(errors="replace")


class Collector:
    """Its methods block. Call one at a time, except for `look`."""

    def __init__(self, cluster: Cluster, shard: int, store: Store, queued_before: int) -> None:
        self._cluster, self._shard, self._store = cluster, shard, store
        self._lock = threading.Lock()  # Of the replica.
        self._queued_before = queued_before
        self._attachments = (Topic.ATTACHMENTS, shard)
        if store.bookmark and store.bookmark.offset >= queued_before:
            store.wipe()  # A store that is ahead of the outbox would pass over notices.
        elif store.bookmark and _PARTIAL in store.bookmark.headers:
            store.wipe()
        self._replica = Replica(cluster.ledger_id, store, decides=False)
        self._unsaved_entries = 0
        self._is_marked = True
        self._contacts: dict[str, str] = {}
        self._contacts_end = cluster.end_offset(*self._attachments)
        self._webhooks: dict[Address, Webhook] = {
            Address(account.id, webhook.id): webhook
            for account in self._replica.accounts()
            for webhook in account.webhooks.values()
            if not webhook.removed
        }
        self._with_webhooks = {address.account for address in self._webhooks}  # Or that had one.

    def __enter__(self) -> Self:
        awake = (account.id for account in self._replica.accounts())
        with ExitStack() as readers:
            journal = Journal(self._cluster, self._shard, self._store.bookmark, awake)
            self._journal = readers.enter_context(journal)
            texts = Reader(self._cluster, {self._attachments: 0})
            self._texts = readers.enter_context(texts)
            self._readers = readers.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._readers.close()

    @property
    def is_current(self) -> bool:
        """Until it is, `targets` may name a webhook that has since been removed or moved."""
        return self._journal.is_current

    @property
    def waking(self) -> set[str]:
        """Accounts of which `targets` and `look` do not yet know the present."""
        return self._journal.waking

    @property
    def unsaved_position(self) -> int | None:
        if self._is_marked or (bookmark := self._journal.bookmark) is None:
            return None
        held_back_from = self._journal.held_back_from
        position = bookmark.offset + 1 if held_back_from is None else held_back_from
        return max(position, self._queued_before)

    def save(self) -> None:
        """A restart would discard a partial store, so that is saved only to free memory."""
        self._is_marked = True
        is_partial = self._journal.held_back_from is not None
        if (last := self._journal.bookmark) is None:
            return
        if not is_partial or self._unsaved_entries > _MOST_UNSAVED:
            bookmark = Bookmark(last.offset, last.hash, {_PARTIAL: b""} if is_partial else {})
            with self._lock:
                self._store.save(self._replica.take_changes(), bookmark)
            self._unsaved_entries = 0

    def targets(self, key: SecretStr) -> "dict[Address, Target]":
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
        bookmark, waking = self._journal.bookmark, self.waking
        entries = self._journal.read()
        retarget, has_invited = bool(waking - self.waking), False
        if retarget or entries or self._journal.bookmark is not bookmark:
            self._is_marked = False
        self._unsaved_entries += len(entries)
        for entry, record in entries:
            with self._lock:
                if self._replica.apply(entry):
                    retarget |= self._note_webhooks(entry)
                    has_invited |= any(isinstance(fact, e.PersonInvited) for fact in entry.events)
                    if offset_of(record) >= self._queued_before:
                        changes += self._changes_of(entry)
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
        if entry.account in self._with_webhooks:
            from paylatch_services.notify.notices import notices_of

            yield from map(Owed._make, notices_of(entry, account))
        if self._cluster.settings.smtp_url is not None:
            from paylatch_services.notify.letters import mails_of

            yield from map(Owed._make, mails_of(entry, account))

    def _note_webhooks(self, entry: Entry) -> bool:
        facts = [fact for fact in entry.events if isinstance(fact, e.WebhookSet | e.WebhookRemoved)]
        for fact in facts:
            self._with_webhooks.add(entry.account)
            address = Address(entry.account, fact.webhook)
            self._webhooks[address] = self._replica.account(entry.account).webhooks[fact.webhook]
            if self._webhooks[address].removed:
                del self._webhooks[address]
        return bool(facts)

    def _note_contacts(self, batch: Mapping[Partition, list[Message]]) -> bool:
        changed = False
        for record in batch.get(self._attachments, []):
            if (value := record.value()) is None:
                changed |= self._contacts.pop(_key_of(record), None) is not None
            elif b'"url":' in value or b'"email":' in value:
                with suppress(msgspec.DecodeError, UnicodeError):
                    attachment = msgspec.json.decode(value, type=Attachment)
                    # A purchase's URL is no contact, and there may be millions of them.
                    contact = None if attachment.method else attachment.url or attachment.email
                    key = _key_of(record)
                    if contact is not None and key.endswith(f"/{attachment.digest}"):
                        self._contacts[key], changed = contact, True
        return changed

    def _target(self, address: Address, webhook: Webhook, key: SecretStr) -> "Target":
        from paylatch_services.notify.courier import Target
        from paylatch_services.operations.webhooks import signing_secret

        secret = signing_secret(key, self._cluster.ledger_id, *address, webhook.terms.nonce)
        return Target(self.contact(address.account, webhook.attachment), secret)
