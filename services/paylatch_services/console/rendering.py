"""Templates. Whatever they print is text: markup is escaped, and unseen characters spelled out."""

from contextlib import suppress
from datetime import UTC, date, datetime
from functools import cache, partial
from typing import Final

from babel.dates import format_date, format_datetime
from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup, escape

from paylatch_common.text import visible
from paylatch_schemas.documents.policy import POLICY_FIELDS
from paylatch_schemas.money import format_amount
from paylatch_schemas.purchases import is_delivery
from paylatch_schemas.times import format_time, parse_time, zone_named
from paylatch_services.console import reasons
from paylatch_services.console.language import LANGUAGES, translate
from paylatch_services.console.policy_form import rows_to_show

# What the pages in each folder of templates need besides `console.css`.
STYLESHEETS: Final = {
    **dict.fromkeys(("agents", "payees", "policies"), "agents.css"),
    **dict.fromkeys(("cases", "health", "inbox", "mandates"), "oversight.css"),
    **dict.fromkeys(("approvals", "payee_requests", "people"), "signing.css"),
    "payments": "payments.css",
}

_MOST_ISO_DECIMALS: Final = 4
_WHEN: Final = {"en": "d MMM y, HH:mm", "zh-Hans": "y年M月d日 HH:mm"}
_DAY: Final = {"en": "EEE d MMM y", "zh-Hans": "y年M月d日 EEE"}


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


def _money(amount: int | str, currency: str) -> str:
    """Minor units, or the API's decimal string. Of a token's six decimals, idle zeros go."""
    text = format_amount(amount, currency) if isinstance(amount, int) else amount
    whole, point, fraction = text.partition(".")
    if len(fraction) > _MOST_ISO_DECIMALS:
        fraction = fraction.rstrip("0").ljust(2, "0")
    sign = "-" if whole.startswith("-") else ""
    return f"{sign}{abs(int(whole)):,}{point}{fraction} {currency}"


@pass_context
def _when(context: Context, time: int | str | None) -> Markup:
    """Milliseconds or RFC 3339, in the account's time zone."""
    if time is None:
        return Markup()
    at_ms, visit = parse_time(time) if isinstance(time, str) else time, context["visit"]
    local = datetime.fromtimestamp(at_ms // 1000, UTC)
    with suppress(OverflowError):  # The end of the year 9999 stays in UTC.
        local = local.astimezone(zone_named(visit.timezone))
    text = format_datetime(local, _WHEN[visit.language], locale=visit.language.replace("-", "_"))
    return Markup('<time datetime="%s">%s</time>') % (format_time(at_ms), text)


def _day(language: str, day: str) -> Markup:
    text = format_date(date.fromisoformat(day), _DAY[language], locale=language.replace("-", "_"))
    return Markup('<time datetime="%s">%s</time>') % (day, text)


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
        languages=LANGUAGES,
        reasons=reasons,
        policy_fields=POLICY_FIELDS,
        rows_to_show=rows_to_show,
        is_delivery=is_delivery,
    )
    # `exact` is for a field's value, which must come back unchanged.
    environment.filters.update(
        lines=_lines, money=_money, when=_when, day=partial(_day, language), exact=escape
    )
    return environment
