"""The journal itself, byte for byte, and its signed checkpoints, Merkle proofs and receipts."""

import base64

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from paylatch_schemas import merkle
from paylatch_schemas.commands import IssueReceipt
from paylatch_schemas.documents.fields import Id
from paylatch_services.gateway.access import Giving, InQuery, Paylatch, Reader
from paylatch_services.gateway.openapi.journal import answers_with
from paylatch_services.operations.audit import export, receipt_json
from paylatch_services.operations.changes import ChangeView, HistoryQuery, find_changes
from paylatch_services.operations.paging import Page, QueryModel
from paylatch_services.web import JournalExport
from paylatch_streams.core.account import Account, find_payment
from paylatch_streams.core.refusals import invalid
from paylatch_streams.kafka.cluster import Unavailable

router = APIRouter(tags=["audit"])


class CheckpointView(BaseModel):
    checkpoint: str = Field(description="A C2SP signed note.")
    key: str = Field(description="The newest verifier key that signed it.")
    keys: list[str] = Field(description="All that signed it, the newest first.")


class InclusionQuery(QueryModel):
    seq: int = Field(ge=1)
    size: int = Field(ge=1, description="The checkpoint's.")


class InclusionView(BaseModel):
    leaf_index: int
    size: int
    hash: str = Field(description="The entry's. Its 32 bytes are the leaf.")
    proof: list[str]


class ConsistencyQuery(QueryModel):
    old_size: int = Field(ge=1, alias="from")
    size: int = Field(ge=1, alias="to")


class ConsistencyView(BaseModel):
    old_size: int = Field(serialization_alias="from")
    size: int = Field(serialization_alias="to")
    proof: list[str]


class ReceiptQuery(QueryModel):
    full: bool = Field(
        False, description="For an auditor: also its texts, the policy and the running totals."
    )


def _encoded(proof: list[bytes]) -> list[str]:
    return [base64.b64encode(node).decode() for node in proof]


def _require_size(account: Account, field: str, size: int) -> None:
    if size > account.head.seq:
        raise invalid(field, f"the journal has only {account.head.seq} entries")


@router.get(
    "/audit",
    response_class=JournalExport,
    status_code=200,
    response_description="One `JournalEntry` on each line.",
    responses={200: {"headers": {"Paylatch-Head": {"schema": {"type": "string"}}}}},
)
async def export_journal(who: Reader, backend: Paylatch) -> JournalExport:
    """The account's whole journal. The header `Paylatch-Head` has the last entry's hash."""
    return JournalExport.of(*await export(backend, who))


@router.get("/history")
async def list_changes(
    query: InQuery[HistoryQuery], who: Reader, backend: Paylatch
) -> Page[ChangeView]:
    """Who changed it, when, and from what; for a person, what they signed. Newest first."""
    return await find_changes(backend, who, query)


@router.get("/payments/{intent_id}/entries", responses=answers_with("JournalEntryPage"))
async def list_payment_entries(intent_id: Id, who: Reader, backend: Paylatch) -> Response:
    """The entries about one payment, oldest first."""

    def look(account: Account) -> list[bytes]:
        find_payment(account, intent_id)
        return backend.history.archive.lines_of_payment(account.id, intent_id)

    lines = await backend.read(who, look)
    return Response(b'{"items":[%s],"next":null}' % b",".join(lines), media_type="application/json")


@router.get("/audit/checkpoint")
async def get_checkpoint(who: Reader, backend: Paylatch) -> CheckpointView:
    """Waits up to 5 s for one that covers all this gateway has answered; else gives the latest."""
    history = backend.history
    await history.settle(who.account)
    covering = await history.checkpoint(who.account, history.known_seq(who.account))
    if (found := covering or history.archive.trees.checkpoint(who.account)) is None:
        raise Unavailable("the notary has signed no checkpoint of this journal yet")
    return CheckpointView(checkpoint=found.checkpoint, key=found.keys[0], keys=list(found.keys))


@router.get("/audit/proofs/inclusion")
async def prove_inclusion(
    query: InQuery[InclusionQuery], who: Reader, backend: Paylatch
) -> InclusionView:
    """That entry `seq` is in the tree of the first `size` entries."""
    if query.seq > query.size:
        raise invalid("seq", "must not be more than size")
    trees, index = backend.history.archive.trees, query.seq - 1

    def look(account: Account) -> InclusionView:
        _require_size(account, "size", query.size)
        [leaf] = trees.leaves(account.id, index, 1)
        proof = merkle.inclusion_proof(trees.subtrees(account.id), index, query.size)
        return InclusionView(
            leaf_index=index, size=query.size, hash=leaf.hex(), proof=_encoded(proof)
        )

    return await backend.read(who, look)


@router.get("/audit/proofs/consistency")
async def prove_consistency(
    query: InQuery[ConsistencyQuery], who: Reader, backend: Paylatch
) -> ConsistencyView:
    """That the tree of `to` entries begins with the tree of `from` entries."""
    if query.old_size > query.size:
        raise invalid("from", "must not be more than to")

    def look(account: Account) -> ConsistencyView:
        _require_size(account, "to", query.size)
        subtrees = backend.history.archive.trees.subtrees(account.id)
        proof = merkle.consistency_proof(subtrees, query.old_size, query.size)
        return ConsistencyView(old_size=query.old_size, size=query.size, proof=_encoded(proof))

    return await backend.read(who, look)


@router.get("/payments/{intent_id}/receipt", responses=answers_with("Receipt"))
async def get_receipt(
    intent_id: Id, query: InQuery[ReceiptQuery], who: Giving[IssueReceipt], backend: Paylatch
) -> Response:
    """Proves this payment, and reveals no other, for `paylatch receipt verify`."""
    receipt = await receipt_json(backend, who, intent_id, full=query.full)
    return Response(receipt, media_type="application/json")
