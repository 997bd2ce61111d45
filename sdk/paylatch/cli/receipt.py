"""`paylatch receipt`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Final

import typer

from paylatch.cli import output
from paylatch.cli.option_groups import Commands
from paylatch.cli.payment import IntentId
from paylatch.cli.session import AsJson, Session
from paylatch_common.audit.notes import parse_keys
from paylatch_common.http import route
from paylatch_common.receipts.proof import BadReceipt, Proved, verify
from paylatch_common.receipts.story import (
    delivery_of,
    other_payments_named,
    outcome_of,
    payees_granted,
    tell,
)
from paylatch_schemas.receipts import MOST_BYTES

app = Commands()

_NOT_PROVED: Final = (
    "That no entry about this payment was left out, or came later: it may since have been "
    "returned, for one. Nor that a signer's key was not revoked. The whole export shows both.",
    "That each rule passed. The journal holds only objections, so the passes are inferred.",
    "That what the agent wrote, or the rail answered, is true: only that it was recorded.",
)
_NOT_PROVED_BY_BRIEF: Final = (
    "That nothing came later: the payment may since have been returned, for one.",
    "That the policy allowed it, or that each key was its signer's. That is the ledger's word "
    "here, and a full receipt shows it.",
    _NOT_PROVED[-1],
)


def _not_proved(proved: Proved) -> tuple[str, ...]:
    return _NOT_PROVED_BY_BRIEF if proved.stated else _NOT_PROVED


@app.command()
def get(
    session: Session,
    intent_id: IntentId,
    file: Annotated[Path | None, typer.Argument(help="Default: standard output.")] = None,
    full: Annotated[
        bool,
        typer.Option("--full", help="For an auditor: also its texts, the policy and the totals."),
    ] = False,
) -> None:
    """Write a receipt that proves one payment, and reveals nothing else of the account."""
    query = {"full": "true"} if full else None
    with session.api.download(route("payments", intent_id, "receipt"), query) as chunks:
        data = b"".join(chunks) + b"\n"
    proved = verify(data)
    if others := other_payments_named(proved):
        output.remark(f"Its entries also name {', '.join(others)}.", "yellow")
    if payees := [each for each in payees_granted(proved) if each != proved.terms.payee]:
        output.remark(f"Its entries also show where {', '.join(payees)} is paid.", "yellow")
    if file is None or str(file) == "-":
        sys.stdout.buffer.write(data)
        return
    file.write_bytes(data)
    status = outcome_of(proved).status
    session.show_done(
        {"file": str(file), "status": status, "also_names": others},
        f"Wrote the receipt of {intent_id} ({status}) to {file}.",
    )


@app.command("verify")
def verify_receipt(
    file: Annotated[Path, typer.Argument(help="A receipt, or - for standard input.")],
    key: Annotated[
        list[str] | None,
        typer.Option(metavar="VKEY", help="The notary's key, got elsewhere. May be repeated."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check a receipt offline and tell its story. Exits 0 if it verifies, else 1."""
    trusted = parse_keys(key or ())
    with sys.stdin.buffer if str(file) == "-" else file.open("rb") as stream:
        data = stream.read(MOST_BYTES + 1)
    try:
        proved = verify(data, trusted)
    except BadReceipt as bad:
        if as_json:
            output.print_json({"intact": False, "reason": bad.reason})
        else:
            output.say(str(bad), "bold red")
        raise typer.Exit(1) from None
    if not as_json:
        _print_story(proved, key_given=bool(trusted))
        return
    delivery = delivery_of(proved)
    output.print_json(
        {
            "intact": True,
            "key_given": bool(trusted),
            "intent_id": proved.intent_id,
            **asdict(outcome_of(proved)),
            **(delivery._asdict() if delivery else {}),
            "origin": proved.checkpoint.origin,
            "size": proved.checkpoint.size,
            "story": tell(proved),
            "not_proved": _not_proved(proved),
        }
    )


def _print_story(proved: Proved, *, key_given: bool) -> None:
    if key_given:
        output.say("The receipt verifies against the key you gave.", "bold green")
    else:
        output.say(
            "The receipt agrees with itself, but its key is only the file's own word: anyone "
            "could have made it. Get the notary's key from elsewhere and pass it as --key.",
            "bold yellow",
        )
    output.print_fields(
        {
            "Origin": proved.checkpoint.origin,
            "Entries": f"{len(proved.entries)} of {proved.checkpoint.size}",
            "Key, by its own word": None if key_given else proved.keys,
        }
    )
    for title, section in tell(proved).items():
        output.heading(title)
        output.print_fields(section, indent=2)
    output.heading("What a receipt cannot prove")
    for limit in _not_proved(proved):
        output.paragraph(limit, indent=2)
