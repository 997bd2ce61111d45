"""Checks an export's chain with none of Paylatch's code: python verify_export.py FILE [HEAD]"""

import hashlib
import json
import sys

import rfc8785


def without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(dict(pairs)) != len(pairs):
        sys.exit(f"Entry {seq + 1} repeats a key.")
    return dict(pairs)


seq, prev, journal, unseen_heads = 0, "0" * 64, None, set(sys.argv[2:])
with open(sys.argv[1], encoding="utf-8-sig") as export:
    for line in filter(str.strip, export):
        try:
            entry = json.loads(line, object_pairs_hook=without_repeats)
            claimed, journal = entry.pop("hash"), journal or (entry["ledger_id"], entry["account"])
            place = entry["format"], (entry["ledger_id"], entry["account"]), entry["seq"]
            is_linked = place == (1, journal, seq + 1) and entry["prev"] == prev
            seq, prev = seq + 1, hashlib.sha256(rfc8785.dumps(entry)).hexdigest()
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            sys.exit(f"Entry {seq + 1} is not a journal entry: {error!r}")
        if prev != claimed:
            sys.exit(f"Entry {seq} does not match its hash.")
        if not is_linked:
            sys.exit(f"Entry {seq} is out of place.")
        unseen_heads.discard(prev)
if seq == 0 or unseen_heads:
    sys.exit("No entry has the head that you gave." if seq else "The file has no entries.")
print(f"The chain of {seq} entries is intact. Its head is {prev}.")
if len(sys.argv) < 3:
    print("Without a head that you kept earlier, a cut tail cannot be ruled out.")
