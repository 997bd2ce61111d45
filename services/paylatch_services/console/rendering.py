"""Templates. Whatever they print is text: markup is escaped, and unseen characters spelled out."""

from functools import cache, partial
from typing import Final

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup, escape

from paylatch_common.text import visible
from paylatch_schemas.documents.policy import POLICY_FIELDS, RiskDocument
from paylatch_schemas.purchases import is_delivery
from paylatch_schemas.times import format_time, parse_time
from paylatch_services.console import formats, reasons
from paylatch_services.console.language import LANGUAGES, catalogue, language_of, translate
from paylatch_services.console.phrases import Reader
from paylatch_services.console.policy_form import MOST_CHECKBOXES, has_box_for_none, rows_to_show

# What the pages in each folder of templates need besides `console.css`.
STYLESHEETS: Final = {
    **dict.fromkeys(("agents", "history", "payees", "policies"), "agents.css"),
    **dict.fromkeys(("books", "cases", "health", "inbox", "mandates"), "oversight.css"),
    **dict.fromkeys(("approvals", "payee_requests", "people"), "signing.css"),
    "home": "home.css",
    "payments": "payments.css",
}


def _as_text(value: object) -> object:
    if value is None:
        return ""
    return value if isinstance(value, Markup) else visible(str(value))


def _gettext(language: str, message: str, **values: object) -> Markup:
    """Fills in each `%(name)s`. Values are set apart, so that none can reorder the rest."""
    template = escape(translate(language, message))
    apart = {name: Markup("<bdi>%s</bdi>") % _as_text(value) for name, value in values.items()}
    return template % apart if values else template


def _lines(text: str | None) -> Markup:
    if isinstance(text, Markup):
        return text
    return Markup("<br>").join(
        visible(line) for line in (text or "").replace("\r\n", "\n").split("\n")
    )


@pass_context
def _when(context: Context, time: int | str | None) -> Markup:
    """Milliseconds or RFC 3339, in the account's time zone."""
    if time is None:
        return Markup()
    at_ms, visit = parse_time(time) if isinstance(time, str) else time, context["visit"]
    text = formats.when(at_ms, visit.language, visit.timezone)
    return Markup('<time datetime="%s">%s</time>') % (format_time(at_ms), text)


def _day(language: str, day: str) -> Markup:
    return Markup('<time datetime="%s">%s</time>') % (day, formats.day(day, language))


def _words_for(text: str, language: str, timezone: str) -> str | None:
    """A message marked with `N_`, or a sentence of the ledger's. None if it is neither."""
    if text in catalogue("zh-Hans"):
        return translate(language, text)
    return Reader(language, timezone).words_for(text)


@cache
def templates(language: str) -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(
        _=partial(_gettext, language),
        plain=partial(translate, language),  # For attributes and titles, which take no markup.
        words_for=_words_for,
        language_of=language_of,
        languages=LANGUAGES,
        reasons=reasons,
        policy_fields=POLICY_FIELDS,
        rows_to_show=rows_to_show,
        most_checkboxes=MOST_CHECKBOXES,
        has_box_for_none=has_box_for_none,
        risk_defaults=RiskDocument.model_validate({}).model_dump(),
        is_delivery=is_delivery,
    )
    environment.filters["without"] = lambda items, others: sorted(set(items) - set(others))
    # `exact` is for a field's value, which must come back unchanged.
    environment.filters.update(
        lines=_lines,
        money=formats.money,
        when=_when,
        day=partial(_day, language),
        period=partial(formats.period, language=language),
        exact=escape,
    )
    return environment
