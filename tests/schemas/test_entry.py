import hashlib
import json

import pytest
import rfc8785
from hypothesis import given
from hypothesis import strategies as st

from paylatch_schemas.entry import FORMAT, GENESIS, BrokenJournal, Entry, NotAnEntry, seal, unseal
from paylatch_schemas.events import PayeeSaved
from paylatch_schemas.minting import attach
from paylatch_schemas.money import MAX_MINOR
from paylatch_schemas.payments import Destination
from paylatch_schemas.record import canonical

# Also text that imitates the places at which a line is cut.
TEXT = st.text() | st.sampled_from(['"ledger_id":', '"hash":"",', '\\"ledger_id":', "\u2028\x7f"])
KEYS = st.text(st.characters(codec="ascii"), max_size=8)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-MAX_MINOR, MAX_MINOR) | TEXT,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=10,
)


def sealed(text="Nord", ledger_id="ledger"):
    saved = PayeeSaved("nord", text, (Destination("bank", text[:256]),), text)
    return seal(
        Entry(FORMAT, ledger_id, "acme", 7, "2026-03-10T09:00:00Z", text, GENESIS, (saved,))
    )


def contract_hash(fields):
    unhashed = {name: value for name, value in fields.items() if name != "hash"}
    return hashlib.sha256(rfc8785.dumps(unhashed)).hexdigest()


@given(VALUES)
def test_canonical_is_rfc_8785(value):
    assert canonical(value) == rfc8785.dumps(value)


def test_every_character_is_escaped_as_rfc_8785_says():
    text = "".join(chr(point) for point in range(0x110000) if not 0xD800 <= point <= 0xDFFF)
    assert canonical(text) == rfc8785.dumps(text)


@given(TEXT, TEXT)
def test_a_line_is_canonical_and_has_the_contracts_hash(text, ledger_id):
    entry, line = sealed(text, ledger_id)
    fields = json.loads(line)

    assert line == rfc8785.dumps(fields)
    assert fields["hash"] == contract_hash(fields)
    assert unseal(line) == entry


def test_no_byte_of_a_line_can_change_unnoticed():
    _, line = sealed()
    for place in range(len(line)):
        with pytest.raises((BrokenJournal, NotAnEntry)):
            unseal(line[:place] + bytes([line[place] ^ 1]) + line[place + 1 :])


def test_an_altered_entry_is_named():
    with pytest.raises(BrokenJournal, match="entry 7 of account acme does not match its hash"):
        unseal(sealed()[1].replace(b"Nord", b"Nerd"))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (b'"format":1', b'"format":2'),
        (b'"payee_saved"', b'"payee_merged"'),
        (b'"seq":7', b'"seq":7,"shard":3'),
        (b'"payee":"nord"', b'"payee":"nord","blocked":true'),
        (b'"rail":"bank"', b'"rail":"bank","share":50'),
    ],
)
def test_a_reader_stops_at_what_a_later_version_wrote(ours, theirs):
    fields = json.loads(sealed()[1].replace(ours, theirs))
    line = rfc8785.dumps(fields | {"hash": contract_hash(fields)})

    with pytest.raises(BrokenJournal, match=r"entry 7 of account acme.*upgrade"):
        unseal(line)


@pytest.mark.parametrize("line", [b"", b"{}", b"[1]", b"\xff", b'{"a":' * 100_000], ids=len)
def test_other_bytes_are_not_mistaken_for_a_broken_entry(line):
    with pytest.raises(NotAnEntry):
        unseal(line)


def test_an_attachments_digest_does_not_give_its_text_away():
    assert attach(description="rent").digest != attach(description="rent").digest
    assert attach(description=None) is None
