"""FastAPI's description of the routes, completed and corrected."""

import json

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from paylatch_services.gateway.openapi.journal import journal_schemas
from paylatch_services.gateway.openapi.names import public_names
from paylatch_services.gateway.openapi.references import Schema, names_used_by, objects_in, renamed
from paylatch_services.gateway.openapi.webhooks import receiver
from paylatch_services.gateway.problems import MEDIA_TYPE


def describe(app: FastAPI) -> Schema:
    document = get_openapi(
        title=app.title,
        summary=app.summary,
        version=app.version,
        routes=app.routes,
        webhooks=receiver().routes,
    )
    schemas = document["components"]["schemas"] | journal_schemas()
    document["components"]["schemas"] = schemas
    operations = [each for path in document["paths"].values() for each in path.values()]
    answers = [response for each in operations for response in each["responses"].values()]

    for answer in answers:
        if MEDIA_TYPE in answer.get("content", ()):  # FastAPI adds the route's own media type.
            answer["content"] = {MEDIA_TYPE: answer["content"][MEDIA_TYPE]}
    for name in names_used_by([each.get("requestBody") for each in operations], schemas):
        _tell_defaults_in_words(schemas[name])
    for each in objects_in(schemas):
        if "patternProperties" in each:
            _as_plain_map(each)

    names = public_names(schemas, names_used_by([answers, document["webhooks"]], schemas))
    document["components"]["schemas"] = dict(sorted(renamed(schemas, names, document).items()))
    return document


def _tell_defaults_in_words(schema: Schema) -> None:
    """openapi-typescript makes a field that has a `default` required, also in a request."""
    for field in schema.get("properties", {}).values():
        if "default" in field:
            default = f"By default `{json.dumps(field.pop('default'))}`."
            field["description"] = f"{field.get('description', '')} {default}".lstrip()


def _as_plain_map(schema: Schema) -> None:
    """Pydantic's form allows any value under other keys, although the gateway refuses those."""
    [(pattern, values)] = schema.pop("patternProperties").items()
    schema["propertyNames"] = schema.get("propertyNames", {}) | {"pattern": pattern}
    schema["additionalProperties"] = values
