"""Following and changing the references between schemas."""

from collections.abc import Iterator, Mapping
from typing import Any, Final

Schema = dict[str, Any]

PREFIX: Final = "#/components/schemas/"


def reference(name: str) -> Schema:
    return {"$ref": PREFIX + name}


def objects_in(value: object) -> Iterator[Schema]:
    """Every JSON object, at any depth. The caller may change each as it comes."""
    if isinstance(value, dict):
        yield value
        yield from objects_in(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from objects_in(item)


def names_used_by(value: object, schemas: Mapping[str, Schema]) -> set[str]:
    """The schemas that it refers to, and those that they refer to."""
    found: set[str] = set()
    waiting = [value]
    while waiting:
        for each in objects_in(waiting.pop()):
            if "$ref" in each and (name := each["$ref"].removeprefix(PREFIX)) not in found:
                found.add(name)
                waiting.append(schemas[name])
    return found


def renamed(
    schemas: Mapping[str, Schema], names: Mapping[str, str], within: object
) -> dict[str, Schema]:
    """The schemas under their new names. The references `within` are changed to match."""
    targets = {PREFIX + old: PREFIX + new for old, new in names.items()}
    for each in objects_in(within):
        if "$ref" in each:
            each["$ref"] = targets.get(each["$ref"], each["$ref"])
        if mapping := each.get("discriminator", {}).get("mapping"):
            mapping.update({tag: targets.get(old, old) for tag, old in mapping.items()})
    return {names[old]: schema | {"title": names[old]} for old, schema in schemas.items()}
