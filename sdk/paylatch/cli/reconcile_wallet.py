"""`paylatch reconcile --wallet`."""

from paylatch.cli import output
from paylatch.cli.session import Session
from paylatch_common.http import Json, route


def reconcile_wallet(session: Session, funding: str) -> bool:
    """Whether the journal and the chain agree."""
    path, body = route("reconciliation", "wallets"), {"funding": funding}
    while not (report := session.api.post(path, body)["items"][0])["is_complete"]:
        output.remark(f"Still reading the chain, now at {report['read_through'] or 'its start'}.")
    session.show(report, _print_report)
    return not report["open_cases"]


def _print_report(report: Json) -> None:
    output.print_fields(
        {
            "Wallet": f"{report['address']} on chain {report['chain_id']}",
            "Read through": report["read_through"] or "nothing yet, since no block of it is final",
            "Open cases": ", ".join(report["open_cases"]) or "none",
        }
    )
    if report["open_cases"]:
        output.say("See `paylatch case list` for what needs a person.")
