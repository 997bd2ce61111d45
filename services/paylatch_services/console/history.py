"""An entry of a subject's history, cut down to the values that it changed."""

from collections.abc import Iterator, Mapping
from typing import Any, Final, NamedTuple

from paylatch_common.policy_files.changes import changes
from paylatch_schemas.documents.mandate import MandateTermsDocument
from paylatch_services.operations.changes import ChangeView

# Lists whose members have an `id`, and change one at a time.
_LISTS: Final = ("keys", "tokens", "people", "approvers", "passkeys", "webhooks", "layouts")
_TRIGGERS: Final = ("schedule", "at", "when")
# What only ties a signature to its moment, and what is shown in another way.
_UNSAID: Final = frozenset(
    {"id", "type", "round", "sends", "request", "request_seq", "payee_seq", "replaces_seq"}
    | {"covers", "issued_at", "policy", "signed", *_LISTS, *_TRIGGERS}
)

Fields = Mapping[str, Any]


class Part(NamedTuple):
    """The subject itself, a member of one of its lists, its policy, or a signed statement."""

    kind: str
    before: Fields | None  # None if it is new.
    after: Fields
    changed: list[Any]  # The names of fields, or for a policy its `Change`s.


def parts_of(change: ChangeView) -> Iterator[Part]:
    before, after = change.before and _with_trigger(change.before), _with_trigger(change.after)
    earlier = before or {}
    if "signed" in after:
        signed = after["signed"] | {"device": after["device"]}
        yield Part("signed", None, signed, _changed(None, signed))
        return
    if "allowed" in after:
        yield Part("allowed", before, after, [])
        return
    if changed := _changed(before, after):
        yield Part("itself", before, after, changed)
    if policy := after.get("policy"):
        old = earlier.get("policy")
        yield Part("policy", old, policy, changes(old, policy) if old else [])
    for kind in _LISTS:
        members = {each["id"]: each for each in earlier.get(kind, ())}
        for member in after.get(kind, ()):
            old = members.get(member["id"])
            yield Part(kind, old, member, _changed(old, member))


def _changed(before: Fields | None, after: Fields) -> list[str]:
    """Of something new, whatever is set."""
    said = (name for name in after if name not in _UNSAID)
    if before is None:
        return [name for name in said if after[name]]
    return [name for name in said if after[name] != before.get(name)]


def _with_trigger(fields: Fields) -> Fields:
    """A mandate has one of three kinds, so a change of kind is one change."""
    if "per_run" not in fields:
        return fields
    terms = {name: fields[name] for name in MandateTermsDocument.field_names()}
    document = MandateTermsDocument.model_validate(terms)
    return {**fields, "trigger": {name: getattr(document, name) for name in _TRIGGERS}}
