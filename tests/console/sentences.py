"""Finds in the source each string that a check, a refusal or a field's mistake is made of."""

import ast
import re
from pathlib import Path
from string import Formatter

ROOT = Path(__file__).parents[2]
CORE = "streams/paylatch_streams/core"
SCHEMAS = "schemas/paylatch_schemas"
SERVICES = "services/paylatch_services"
BANK_FILES = "sdk/paylatch_common/bank_statements"

# The core says nothing but checks and refusals, so all its prose counts. In these it is that of
# each function that refuses something.
REFUSING = (
    *(f"{SCHEMAS}/{name}.py" for name in ("money", "origins", "signed_statements", "times")),
    f"{SCHEMAS}/documents",
    f"{SERVICES}/console",
    f"{SERVICES}/operations",
    f"{SERVICES}/rails",
)
# These build a message from several strings, and end it with options for a terminal.
PIECING = (BANK_FILES, "sdk/paylatch_common/books/loose_ends.py")
REFUSALS = {"Refusal", "invalid", "not_found", "retired", "wrong_field", "FieldError", "Check"}
MISTAKES = {"ValueError", "OSError", "BadBankStatement", "BadLayout"}
# Of a rail, a page meets only what checks an address.
OF_RAILS = re.compile(r"(check|read)_(source|destination)|spell_iban")
# What these are given is translated as a message, is not shown, or is no sentence.
NOT_SAID = {"N_", "Field", "Query", "should_write", "removeprefix", "replace", "suggest", "compile"}
NOT_SAID |= {"debug", "info", "warning", "error", "exception"}
NOT_SAID |= {"execute", "executescript", "cast"}

# A file or a function that no page leads to, by the reason why.
NEVER_ON_A_PAGE = {
    "Only an agent, a reporter or a settler asks for it.": (
        f"{CORE}/access/credentials.py:authenticate",
        f"{CORE}/access/credentials.py:authenticate_key",
        f"{CORE}/accounts/payees/requests.py:request_payee",
        f"{CORE}/accounts/payees/requests.py:_check_destinations",
        f"{CORE}/accounts/payees/requests.py:_check_is_not_meant_for_others",
        f"{CORE}/delegations/lifecycle.py",
        f"{CORE}/engine/callers.py",
        f"{CORE}/engine/quota.py",
        f"{CORE}/engine/shard.py:_apply",
        f"{CORE}/policy/checkout.py",
        f"{CORE}/policy/decision.py:propose_payment",
        f"{CORE}/policy/decision.py:check_terms",
        f"{CORE}/policy/decision.py:_check_times",
        f"{CORE}/refusals.py:intent_conflict",
        f"{CORE}/restore/holding.py:refuse_to_deny",
        f"{CORE}/settlement",
        f"{CORE}/tasks/delivery.py:start_task",
        f"{SCHEMAS}/documents/fetch.py",
        f"{SCHEMAS}/documents/intent.py",
        f"{SERVICES}/operations/payments/dry_run.py",
        f"{SERVICES}/operations/purchases",
    ),
    "Only the operator asks for it.": (f"{SERVICES}/operations/rails/sharing.py",),
    "The page for too many requests has words of its own.": (f"{SERVICES}/operations/limits",),
    "The page catches it, and says something else.": (
        f"{SERVICES}/console/ceremonies.py:_encode",
        f"{SERVICES}/console/ceremonies.py:signed_in_form",
    ),
    "It is about a file on the disk of a terminal.": (
        f"{BANK_FILES}/layout_files.py:layout_text",
        f"{BANK_FILES}/model.py:TOO_LARGE",
    ),
    "It is no refusal.": (
        f"{BANK_FILES}/cells.py",
        f"{BANK_FILES}/headings.py",
        f"{BANK_FILES}/spool.py:add",
        f"{CORE}/engine/replica.py",
        f"{CORE}/policy/recheck.py:request_approval",
        f"{SCHEMAS}/documents/schedule.py:_DAYS",
        f"{SERVICES}/operations/access.py:to_give",
        f"{CORE}/payments/duplicates/periods.py",
    ),
}


NO_SENTENCES = {" and ", ", and ", "the writer has no pipes", "the worker has no pipes"}


def outline(phrase):
    """Without the names and kinds of its values."""
    parts = Formatter().parse(phrase)
    return "".join(fixed + ("" if name is None else "{}") for fixed, name, _, _ in parts)


def _called(node):
    function = node.func if isinstance(node, ast.Call) else None
    return getattr(function, "id", None) or getattr(function, "attr", None)


def _is_unsaid(node):
    match node:
        case ast.Expr(ast.Constant()) | ast.Assign([ast.Name("label" | "why_asked")]):
            return True
        case ast.Raise(ast.Call(ast.Name(name))):
            return name[0].isupper() and name not in REFUSALS | MISTAKES
    return _called(node) in NOT_SAID


def _prose(node):
    if _is_unsaid(node):
        return
    inner, text = ast.iter_child_nodes(node), ""
    match node:
        case ast.Constant(str(text)):
            pass
        case ast.JoinedStr(parts):
            text = "".join(
                getattr(p, "value", "") if isinstance(p, ast.Constant) else "{}" for p in parts
            )
            inner = (part for part in parts if not isinstance(part, ast.Constant))
        case ast.Call(ast.Name("not_found" | "retired"), [ast.Constant(what), *_]):
            yield what
    if re.search(r"[a-z] | [a-z]", text) and text not in NO_SENTENCES:
        yield text
    for child in inner:
        yield from _prose(child)


def _refuses(node):
    """By a refusal, or by an error that becomes a field's mistake."""
    if _name(node) == "__init__":  # An error's class may bring its own words.
        return any(_called(each) == "__init__" for each in ast.walk(node))
    return any(_called(each) in REFUSALS | MISTAKES or _notes(each) for each in ast.walk(node))


def _notes(node):
    match node:
        case ast.Subscript(ast.Name("mistakes"), _, ast.Store()):
            return True
    return False


def _name(node):
    match node:
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
            return name
    return getattr(node, "name", "")


def _speaking_parts(path):
    """Its functions and constants, with those that they take their words from."""
    body = ast.parse((ROOT / path).read_text("utf-8")).body
    parts = [p for each in body for p in (each.body if isinstance(each, ast.ClassDef) else [each])]
    if path.startswith((CORE, *PIECING)):
        return parts
    if path.startswith(f"{SERVICES}/rails"):
        return [part for part in parts if OF_RAILS.fullmatch(_name(part))]
    refusing = [part for part in parts if _refuses(part)]
    used = {getattr(node, "id", None) for part in refusing for node in ast.walk(part)}
    return refusing + [part for part in parts if _name(part) in used and _name(part).isupper()]


def strings_in(*roots):
    """The place of each, and its outline."""
    for root in (ROOT / each for each in roots):
        for file in sorted(root.rglob("*.py")) if root.is_dir() else [root]:
            path = file.relative_to(ROOT).as_posix()
            for part in _speaking_parts(path):
                yield from ((f"{path}:{_name(part)}", text) for text in _prose(part))


def is_within(place, exempt):
    return place == exempt or place.startswith((f"{exempt}/", f"{exempt}:"))


def can_be_on_a_page(place):
    return not any(is_within(place, each) for some in NEVER_ON_A_PAGE.values() for each in some)
