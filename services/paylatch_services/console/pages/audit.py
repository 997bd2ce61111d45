"""What an auditor takes away: the journal, and the notary's word on it."""

import shlex

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse, Response

from paylatch_schemas.checkpoints import Checkpoint, Notarised
from paylatch_services.console.access import Reader
from paylatch_services.console.downloads import saved_as
from paylatch_services.console.visit import ROOT, Visit
from paylatch_services.gateway.routes.audit import export_journal

router = APIRouter()


async def _latest(visit: Visit) -> tuple[int, Notarised | None]:
    """The journal's length and its checkpoint. Unlike the API, this never waits for the notary."""
    trees = visit.backend.history.archive.trees
    return await visit.read(lambda account: (account.head.seq, trees.checkpoint(account.id)))


@router.get("/audit")
async def audit_page(visit: Reader) -> Response:
    entries, notarised = await _latest(visit)
    covered = Checkpoint.claimed_by(notarised.checkpoint).size if notarised else 0
    if covered < entries:
        visit.seq = 0  # A signature adds no entry, so the live page must not wait for one.
    command = ["paylatch", "audit", "verify", "audit.jsonl"]
    if notarised is not None:
        command += ["--checkpoint", "checkpoint.note", "--key", notarised.keys[0]]
    return visit.page(
        "audit/audit.html",
        entries=entries,
        covered=covered,
        notarised=notarised,
        command=shlex.join(command),
    )


@router.get("/audit/export")
async def download_export(visit: Reader) -> Response:
    return saved_as(await export_journal(visit.who, visit.backend), "audit.jsonl")


@router.get("/audit/checkpoint")
async def download_checkpoint(visit: Reader) -> Response:
    _, notarised = await _latest(visit)
    if notarised is None:
        return visit.redirect(f"{ROOT}/audit")
    return saved_as(PlainTextResponse(notarised.checkpoint), "checkpoint.note")
