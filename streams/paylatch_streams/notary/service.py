"""The notary role.

It fences its predecessor, gathers what was ever signed from the topic and from its own disk, and
proves each against the journal. Only then does it sign, and only by growing the trees it proved.
"""

import threading
import time
from collections.abc import Iterable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Final

import msgspec
import structlog

from paylatch_schemas.checkpoints import sign_note
from paylatch_schemas.entry import BrokenJournal
from paylatch_schemas.identifiers import shard_of_account
from paylatch_streams import metrics
from paylatch_streams.following.follower import Follower, Outdated, RecordMark
from paylatch_streams.following.pace import IDLE_CHECK_S, Gathering, Pace
from paylatch_streams.following.shards import follow_shards
from paylatch_streams.following.store import Store
from paylatch_streams.kafka.cluster import Cluster
from paylatch_streams.kafka.reader import Reader, WentBack
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.notary.claims import Claim, find_lost
from paylatch_streams.notary.grower import Grower, OnGrowth
from paylatch_streams.notary.keys import BadKeyFile, read_keys
from paylatch_streams.notary.outlet import Outlet
from paylatch_streams.notary.register import Register
from paylatch_streams.notary.trees import Trees
from paylatch_streams.settings import claim_folder

_BATCH: Final = 2000
_SIGN_EVERY_S: Final = 1.0
_LULL_S: Final = 0.2
_ATTEST_EVERY_S: Final = 0.9  # Under an idle read, so that no wake is too early.
_READ_KEYS_EVERY_S: Final = 2.0
_REPORT_EVERY_S: Final = 10.0
_MOST_IN_A_TRANSACTION: Final = 5000
_MARK: Final = "mark"
_TOPIC_IDS: Final = "topics"

_log: Final = structlog.get_logger()


def run_notary(cluster: Cluster, key_file: Path, stop: threading.Event) -> None:
    with (
        claim_folder(cluster.settings.data, "notary") as folder,
        closing(Register(folder)) as register,
    ):
        serve = partial(notarise_shard, cluster, register, key_file)
        follow_shards(cluster, "notary", folder, serve, stop)


def notarise_shard(
    cluster: Cluster,
    register: Register,
    key_file: Path,
    shard: int,
    store: Store,
    stop: threading.Event,
) -> None:
    """Runs until `stop`, or returns sooner to be called again."""
    with Outlet(cluster, shard) as outlet:
        try:
            _Notary(cluster, shard, store, register, outlet, key_file, stop).run()
        except WentBack as cause:
            raise Outdated(str(cause)) from None


class _Notary:
    def __init__(
        self,
        cluster: Cluster,
        shard: int,
        store: Store,
        register: Register,
        outlet: Outlet,
        key_file: Path,
        stop: threading.Event,
    ) -> None:
        self._cluster, self._shard, self._stop = cluster, shard, stop
        self._store, self._register, self._outlet = store, register, outlet
        self._key_file, self._keys = key_file, read_keys(key_file)
        self._topic_ids = " ".join(outlet.topic_ids).encode()
        self._lost: list[Claim] = []
        self._attested: int | None = None
        self._report_again_at: dict[str, float] = {}

        if store.bookmark and store.bookmark.headers.get(_TOPIC_IDS) != self._topic_ids:
            store.wipe()
        self._trees = Trees(cluster.ledger_id, store)
        self._grower = Grower(cluster, shard, self._trees, store.bookmark, stop)

    def run(self) -> None:
        claims = self._gather_claims()
        last = {(Topic.JOURNAL, self._shard): self._store.bookmark}
        markers = Topic.POSITIONS, self._shard
        with (
            Follower(self._cluster, last, unhurried=True) as journal,
            Reader(self._cluster, {markers: self._cluster.end_offset(*markers)}) as positions,
            metrics.showing(metrics.OLDEST_UNSIGNED, self._unsigned_s, self._shard),
            metrics.showing(metrics.LOST_CHECKPOINTS, lambda: len(self._lost), self._shard),
        ):
            try:
                self._lost = find_lost(claims, self._trees, partial(self._catch_up, journal))
                self._keep_evidence()
                self._sign(self._trees.by_account)
                self._follow(journal, positions)
            except BrokenJournal as fault:
                # A journal that was rolled back and grew again looks broken to older trees.
                if self._store.bookmark is None:
                    raise
                raise Outdated(str(fault)) from None

    def _unsigned_s(self) -> float:
        since_ms = self._grower.unsigned_since_ms
        return 0 if since_ms is None else max(0, time.time() - since_ms / 1000)

    def _catch_up(self, journal: Follower, on_growth: OnGrowth) -> None:
        ask_to_wait_at = 0.0
        for records in journal.catch_up(self._stop, _BATCH):
            # A long journal takes longer to check than a ledger waits for a notary that is down.
            if time.monotonic() > ask_to_wait_at:
                ask_to_wait_at = time.monotonic() + _REPORT_EVERY_S
                self._outlet.attest(None)
            self._grower.grow(records, on_growth)

    def _gather_claims(self) -> list[Claim]:
        own = self._of_this_shard(self._register.claims())
        mark = None
        # What precedes the mark is skipped only if the register survives to tell of its losses.
        if own and (bookmark := self._store.bookmark):
            mark = msgspec.json.decode(bookmark.headers[_MARK], type=RecordMark | None)
        return own + self._of_this_shard(self._outlet.survey(mark, self._stop))

    def _of_this_shard(self, claims: Iterable[Claim]) -> list[Claim]:
        return [
            claim
            for claim in claims
            if claim.is_about(self._cluster.ledger_id)
            and shard_of_account(claim.account, self._cluster.shards) == self._shard
        ]

    def _follow(self, journal: Follower, positions: Reader) -> None:
        """A ledger that waits for an attestation writes to `positions`."""
        signing, key_reads = Gathering(_LULL_S, _SIGN_EVERY_S), Pace(_READ_KEYS_EVERY_S)
        answers, checks = Pace(_ATTEST_EVERY_S, at_once=True), Pace(IDLE_CHECK_S)
        is_asked = True
        while not (self._stop.is_set() or self._outlet.had_trouble()):
            self._report_lost()
            is_asked |= bool(positions.read(0, _BATCH))
            if (is_asked and answers.take()) or checks.take():
                if not self._check_and_attest(journal):
                    return
                is_asked = False
            if key_reads.take() and self._take_new_keys():
                self._sign(self._trees.by_account)
            if not self._trees.changed:
                self._grower.unsigned_since_ms = None
            if records := journal.read(signing.patience_s, _BATCH):
                self._grower.grow(records)
                signing.add()
            if signing.take() and self._trees.changed:
                self._sign(self._trees.changed)

    def _check_and_attest(self, journal: Follower) -> bool:
        """False if what it knows of the topics may no longer hold."""
        positions_end = self._cluster.end_offset(Topic.POSITIONS, self._shard)
        if not self._outlet.is_as_it_was():
            return False
        if any(self._cluster.end_offset(*each) < at for each, at in journal.positions.items()):
            raise Outdated("the journal has become shorter")
        if positions_end != self._attested:
            self._outlet.attest(positions_end)
            self._attested = positions_end
        return True

    def _sign(self, accounts: Iterable[str]) -> None:
        forked = self._forks()
        due = [account for account in accounts if account not in forked]
        verifiers = tuple(str(key.verifier) for key in self._keys)
        for start in range(0, len(due), _MOST_IN_A_TRANSACTION):
            claims = [*map(self._claim, due[start : start + _MOST_IN_A_TRANSACTION])]
            self._register.note_signed(claims)  # First, so nothing is published unrecorded.
            self._outlet.publish(claims, verifiers)
        # Saved only after signing: a cached tree that is ahead of a checkpoint cannot prove it.
        if (bookmark := self._grower.bookmark) is not None:
            mark = msgspec.json.encode(self._outlet.mark)
            bookmark.headers = {_TOPIC_IDS: self._topic_ids, _MARK: mark}
            self._store.save(self._trees.take_changes(), bookmark)

    def _claim(self, account: str) -> Claim:
        checkpoint = self._trees.by_account[account].checkpoint
        return Claim(account, checkpoint, sign_note(checkpoint.text, self._keys))

    def _take_new_keys(self) -> bool:
        try:
            keys = read_keys(self._key_file)
        except BadKeyFile as error:
            _log.error("signing with the keys that were read before", cause=str(error))
            return False
        changed = [key.verifier for key in keys] != [key.verifier for key in self._keys]
        self._keys = keys
        return changed

    def _keep_evidence(self) -> None:
        for claim in self._lost:
            _log.critical(
                "the journal no longer holds a tree that was signed; this origin is at an end",
                account=claim.account,
                checkpoint=claim.note,
                evidence=str(self._register.keep_lost(claim)),
            )

    def _forks(self) -> dict[str, Claim]:
        """For each account that may not be signed, the loss that its journal should show next."""

        def precedence(claim: Claim) -> tuple[bool, int, str]:
            # Any restore ends the present origin, but a lost origin ends only by being named.
            tree = self._trees.by_account.get(claim.account)
            is_present = tree is not None and tree.origin == claim.checkpoint.origin
            return not is_present, claim.checkpoint.size, claim.restore_id

        has_ended = self._trees.has_ended
        self._lost = [c for c in self._lost if not has_ended(c.account, c.checkpoint.origin)]
        return {claim.account: claim for claim in sorted(self._lost, key=precedence)}

    def _report_lost(self) -> None:
        """An account that was lost whole is reported once it has been opened again."""
        now = time.monotonic()
        due = [
            claim
            for account, claim in self._forks().items()
            if account in self._trees.by_account
            and now >= self._report_again_at.get(claim.note, now)
        ][:_MOST_IN_A_TRANSACTION]
        if due:
            self._outlet.report_lost(due)
            self._report_again_at.update((claim.note, now + _REPORT_EVERY_S) for claim in due)
