"""Reads a statement's file in whichever format it has."""

import codecs
from collections.abc import Iterator
from pathlib import Path

from paylatch._statements.camt import read_camt_parts
from paylatch._statements.delimited import read_csv_parts
from paylatch._statements.model import (
    MOST_BYTES,
    TOO_LARGE,
    BadStatement,
    BankEntry,
    Reading,
    Statement,
)


def read_file(path: Path, reading: Reading) -> Iterator[Statement | BankEntry]:
    """Each statement, and then its entries."""
    if path.stat().st_size > MOST_BYTES:
        raise BadStatement(TOO_LARGE)
    if not path.is_file():
        raise BadStatement(f"{path} is not a regular file. Save the statement as one.")
    with path.open("rb") as stream:
        start = stream.read(1024)
        stream.seek(0)
        if not start:
            raise BadStatement(f"{path} is empty.")
        if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"%PDF", b"\x1f\x8b")):
            raise BadStatement(f"{path} is a workbook, an archive or a PDF. Save it as CSV or XML.")
        is_utf16 = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        encoding = reading.encoding or ("utf-16" if is_utf16 else None)
        try:
            if start.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"<"):
                yield from read_camt_parts(stream, encoding)
            else:
                yield from read_csv_parts(path, reading)
        except UnicodeError:
            raise BadStatement(f"{path} is not in {encoding}. Pass another --encoding.") from None
