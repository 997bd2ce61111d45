"""A backup: gzip of lines `KIND JSON`, between a header and a trailer with their digest."""

import gzip
import os
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from hashlib import sha256
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Final, NamedTuple

import msgspec

from paylatch_schemas.attachment import Attachment
from paylatch_schemas.checkpoints import Checkpoint, Notarised
from paylatch_schemas.entry import BrokenJournal, Entry, unseal
from paylatch_streams.backup.chains import Chains

VERSION: Final = 1

_MAGIC: Final = b"paylatch-backup"
_LONGEST_LINE: Final = 16 << 20


class BadBackup(Exception):
    """Its message names the file and says what is wrong with it."""


class Header(msgspec.Struct):
    version: int
    ledger_id: str
    shards: int
    started_at: str


class Journaled(NamedTuple):
    entry: Entry
    line: bytes


class Attached(msgspec.Struct):
    account: str
    attachment: Attachment


Item = Journaled | Attached | Notarised


class Contents(msgspec.Struct):
    header: Header
    entries: int
    attachments: int
    checkpoints: int
    heads: dict[str, str]  # The hash of each account's latest entry.


class _Version(msgspec.Struct):
    version: int


class _Trailer(msgspec.Struct):
    sha256: str  # Of every line before it.


def write_backup(path: Path, header: Header, items: Iterable[Item]) -> Contents:
    """Only a whole file that reads back well takes the place of `path`."""
    draft = NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.", delete=False)  # noqa: SIM115
    try:
        with draft:
            digest = sha256()
            with gzip.GzipFile("", "wb", 6, draft) as packed:
                for line in _lines(header, items):
                    digest.update(line)
                    packed.write(line)
                packed.write(_line(b"end", _Trailer(digest.hexdigest())))
            draft.flush()
            os.fsync(draft.fileno())
        contents = check_backup(Path(draft.name))
        os.replace(draft.name, path)
    finally:
        Path(draft.name).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
    return contents


def _line(kind: bytes, value: object) -> bytes:
    return b"%s %s\n" % (kind, msgspec.json.encode(value))


def _lines(header: Header, items: Iterable[Item]) -> Iterator[bytes]:
    yield _line(_MAGIC, header)
    for item in items:
        if isinstance(item, Journaled):
            yield b"entry %s\n" % item.line
        else:
            yield _line(b"attachment" if isinstance(item, Attached) else b"checkpoint", item)


def check_backup(path: Path) -> Contents:
    backup = Backup(path)
    counts = Counter(map(type, backup.items()))
    return Contents(
        backup.header, counts[Journaled], counts[Attached], counts[Notarised], backup.heads
    )


class Backup:
    """Raises BadBackup. What `items` gives can be trusted only once it has ended."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lines = self._unpack()
        first = next(self._lines, b"")
        self._digest = sha256(first)
        kind, _, body = first.partition(b" ")
        if kind != _MAGIC:
            raise BadBackup(f"{path} is not a backup that `paylatch backup` wrote")
        try:
            if (version := msgspec.json.decode(body, type=_Version).version) != VERSION:
                raise BadBackup(f"{path} has version {version}; upgrade Paylatch to read it")
            self.header = msgspec.json.decode(body, type=Header)
        except ValueError as error:
            raise BadBackup(f"{path} is damaged at line 1: {error}") from None
        self._chains = Chains(self.header.ledger_id)
        self.heads = self._chains.heads

    def items(self) -> Iterator[Item]:
        for number, line in enumerate(self._lines, start=2):
            kind, _, body = line.removesuffix(b"\n").partition(b" ")
            try:
                if kind == b"end":
                    self._check_end(body)
                    return
                item = self._read(kind, body)
            except (ValueError, BrokenJournal) as error:
                raise BadBackup(f"{self._path} is damaged at line {number}: {error}") from None
            self._digest.update(line)
            yield item
        raise BadBackup(f"{self._path} is cut short: it has no trailer")

    def _read(self, kind: bytes, body: bytes) -> Item:
        match kind:
            case b"entry":
                if not self._chains.follow(entry := unseal(body)):
                    raise ValueError("an entry is repeated")
                return Journaled(entry, body)
            case b"attachment":
                return msgspec.json.decode(body, type=Attached)
            case b"checkpoint":
                notarised = msgspec.json.decode(body, type=Notarised)
                Checkpoint.claimed_by(notarised.checkpoint)
                return notarised
        raise ValueError("it is no entry, attachment or checkpoint")

    def _check_end(self, body: bytes) -> None:
        if msgspec.json.decode(body, type=_Trailer).sha256 != self._digest.hexdigest():
            raise ValueError("the lines before the trailer do not match its digest")
        if next(self._lines, None) is not None:
            raise ValueError("more follows the trailer")

    def _unpack(self) -> Iterator[bytes]:
        try:
            with gzip.open(self._path) as packed:
                yield from iter(lambda: packed.readline(_LONGEST_LINE), b"")
        except EOFError:
            raise BadBackup(f"{self._path} is cut short") from None
        except (gzip.BadGzipFile, zlib.error) as error:
            raise BadBackup(f"{self._path} is damaged, or is not a backup: {error}") from None
