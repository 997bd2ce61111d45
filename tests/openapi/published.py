"""The gateway's /openapi.json, made without a server, and a judge of what it describes."""

from copy import deepcopy
from functools import cache

from jsonschema import Draft202012Validator

from paylatch_services.gateway.app import create_app


@cache
def document():
    return create_app(cluster=None, rails={}).openapi()


def schemas():
    return document()["components"]["schemas"]


@cache
def _validator(name):
    """Stricter than what is published: a field that no schema names is a mistake too."""
    closed = deepcopy(schemas())
    for schema in closed.values():
        if "properties" in schema:
            schema["additionalProperties"] = False
    root = {"$ref": f"#/components/schemas/{name}", "components": {"schemas": closed}}
    return Draft202012Validator(root)


def fits(value, name):
    return _validator(name).is_valid(value)


def as_published(value, name):
    _validator(name).validate(value)
    return value
