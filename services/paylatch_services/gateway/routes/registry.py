"""The part of Confluent's Schema Registry API that a reader of the Confluent mirror needs.

It asks for no token. It serves only a schema that is published with Paylatch's source, and a token
in a consumer's settings would open an account to whoever reads them.
"""

import json
from typing import Annotated, Final

from fastapi import APIRouter, Depends, Path
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from paylatch_schemas.avro import confluent
from paylatch_services.gateway.access import Paylatch
from paylatch_streams.kafka.topics import Topic

_VERSION: Final = confluent.SETTLEMENT.version
_TEXT: Final = json.dumps(confluent.SETTLEMENT.schema)


class RegistryError(BaseModel):
    error_code: int
    message: str


class RegistrySchema(BaseModel):
    text: str = Field(alias="schema", max_length=20_000, description="An Avro schema, as JSON.")


class RegistryPlace(BaseModel):
    subject: str
    version: int


class RegistryVersion(RegistrySchema, RegistryPlace):
    id: int


router = APIRouter(prefix="/registry", tags=["schemas"], responses={404: {"model": RegistryError}})


async def _our_subject(backend: Paylatch) -> str:
    return confluent.subject_of(backend.cluster.name(Topic.SETTLEMENTS_CONFLUENT))


_Ours = Annotated[str, Depends(_our_subject)]
_Subject = Annotated[str, Path(max_length=255)]  # The longest name of a topic, and `-value`.


def _missing(error_code: int, what: str) -> JSONResponse:
    return JSONResponse({"error_code": error_code, "message": f"{what} not found"}, 404)


def _version(subject: str) -> RegistryVersion:
    return RegistryVersion(
        subject=subject, version=_VERSION, id=confluent.BUILT_IN_ID, schema=_TEXT
    )


@router.get("/schemas/ids/{id}", response_model=RegistrySchema)
async def get_registry_schema(id: int) -> RegistrySchema | JSONResponse:
    """The schema whose ID is in bytes 1 to 4 of a record's value."""
    if id != confluent.BUILT_IN_ID:
        return _missing(40403, "Schema")
    return RegistrySchema(schema=_TEXT)


@router.get("/schemas/ids/{id}/versions", response_model=list[RegistryPlace])
async def list_registry_places(id: int, ours: _Ours) -> list[RegistryPlace] | JSONResponse:
    if id != confluent.BUILT_IN_ID:
        return _missing(40403, "Schema")
    return [RegistryPlace(subject=ours, version=_VERSION)]


@router.get("/subjects")
async def list_registry_subjects(ours: _Ours) -> list[str]:
    return [ours]


@router.get("/subjects/{subject}/versions", response_model=list[int])
async def list_registry_versions(subject: _Subject, ours: _Ours) -> list[int] | JSONResponse:
    return [_VERSION] if subject == ours else _missing(40401, "Subject")


@router.get("/subjects/{subject}/versions/{version}", response_model=RegistryVersion)
async def get_registry_version(
    subject: _Subject, version: str, ours: _Ours
) -> RegistryVersion | JSONResponse:
    """`version` is a number, or `latest`."""
    if subject != ours:
        return _missing(40401, "Subject")
    if version not in (str(_VERSION), "latest", "-1"):
        return _missing(40402, "Version")
    return _version(subject)


@router.post("/subjects/{subject}", response_model=RegistryVersion)
async def look_up_registry_schema(
    subject: _Subject, body: RegistrySchema, ours: _Ours
) -> RegistryVersion | JSONResponse:
    """Finds a schema's version and ID. It registers nothing."""
    if subject != ours:
        return _missing(40401, "Subject")
    if not confluent.is_settlement_schema(body.text):
        return _missing(40403, "Schema")
    return _version(subject)
