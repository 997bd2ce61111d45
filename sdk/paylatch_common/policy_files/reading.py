"""From a file to a policy, or to every mistake in it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Final

from pydantic import ValidationError
from ruamel.yaml.nodes import MappingNode

from paylatch_common.decoding import decode
from paylatch_common.errors import Mistakes, PaylatchError
from paylatch_common.policy_files.versions import FileVersion, version_in
from paylatch_common.policy_files.walk import Mistake, Place, Walk
from paylatch_common.yaml import BadYaml, line_of, parse
from paylatch_schemas.documents.errors import FieldError, field_error
from paylatch_schemas.documents.policy import PolicyDocument
from paylatch_schemas.documents.strict_json import MAX_POLICY_BYTES
from paylatch_schemas.policy import MAX_PAYEES

MAX_FILE_BYTES: Final = 2 * MAX_POLICY_BYTES  # Room for comments and for UTF-16.

_STAND_INS: Final = {"per_payment": "1", "payees": []}


def read_policy(path: Path) -> PolicyDocument:
    """The policy as a gateway would give it back. Raises PaylatchError, naming each mistake."""
    return read_with_version(path)[0]


def read_with_version(path: Path) -> tuple[PolicyDocument, FileVersion | None]:
    data = _contents(path)
    return _policy(path, data), version_in(path, decode(data, "replace"))


def _policy(path: Path, data: bytes) -> PolicyDocument:
    walk = Walk(_root(path, data))
    if mistakes := walk.mistakes + _broken_rules(walk):
        mistakes.sort(key=lambda mistake: mistake.line)
        raise Mistakes(
            *(f"{path}, line {line}: {_name(place)}: {cause}" for line, place, cause in mistakes)
        )
    policy = PolicyDocument.of(PolicyDocument.model_validate(walk.fields).to_policy())
    if len(policy.payees) > MAX_PAYEES:
        raise PaylatchError(
            f"{path}, line {walk.lines['payees',]}: payees: there are {len(policy.payees)}, "
            f"and a policy holds at most {MAX_PAYEES}"
        )
    if len(canonical_text(policy)) >= MAX_POLICY_BYTES:
        raise PaylatchError(
            f"{path}: as JSON it is over the {MAX_POLICY_BYTES // 2**20} MiB that a gateway takes; "
            "shorten its lists"
        )
    return policy


def policy_json(policy: PolicyDocument) -> dict[str, Any]:
    return policy.model_dump(mode="json", exclude_none=True)


def canonical_text(policy: PolicyDocument) -> str:
    return json.dumps(policy_json(policy), indent=2, sort_keys=True)


def _contents(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise PaylatchError(f"{path}: cannot read the policy file: {error.strerror}") from None
    if len(data) > MAX_FILE_BYTES:
        raise PaylatchError(f"{path}: a policy file is at most {MAX_FILE_BYTES // 2**20} MiB")
    return data


def _root(path: Path, data: bytes) -> MappingNode:
    try:
        root = parse(path, data)
    except BadYaml as error:
        raise PaylatchError(str(error)) from None
    if not isinstance(root, MappingNode):
        raise PaylatchError(
            f"{path}, line {line_of(root) if root else 1}: a policy is a set of fields, with at "
            "least currency, per_payment, and payees or origins; "
            "`paylatch policy template` lists starters"
        )
    return root


def _broken_rules(walk: Walk) -> list[Mistake]:
    errors = _errors(walk.fields)
    wrong = {error.path[0] for error in errors}
    if wrong and "currency" not in wrong:
        # Fields are compared with each other only once all are right, so try the right ones alone.
        right = {name: value for name, value in walk.fields.items() if name not in wrong}
        errors += _errors(_STAND_INS | right)
    return [
        Mistake(walk.lines.get(place) or walk.lines[place[:-1]], place, cause)
        for place, cause in errors
        if place not in walk.unreadable
    ]


def _errors(fields: Mapping[str, object]) -> list[FieldError]:
    try:
        PolicyDocument.model_validate(fields)
    except ValidationError as invalid:
        return [field_error(error) for error in invalid.errors()]
    return []


def _name(place: Place) -> str:
    """A list's entry goes by its line."""
    return ".".join(part for part in place if isinstance(part, str))
