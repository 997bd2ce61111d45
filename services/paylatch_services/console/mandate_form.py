"""A mandate's form, and the document that it stands for."""

import re
from typing import Any, Final

from paylatch_schemas.documents.errors import FieldError
from paylatch_schemas.documents.mandate import MandateDocument
from paylatch_schemas.times import format_time
from paylatch_services.console import typed, typed_names
from paylatch_services.console.forms import Mistakes
from paylatch_services.console.language import N_
from paylatch_services.console.schedule_form import Form, choices_of, schedule_in
from paylatch_services.operations.mandates import MandateView
from paylatch_streams.core.refusals import invalid

_AMOUNTS: Final = ("per_run", "total", "expected_amount")
_TIMES: Final = ("valid_from", "valid_until")
_SCHEDULES: Final = ("daily", "weekly", "monthly", "yearly", "interval", "cron")
_UNITS_S: Final = (86_400, 3600, 60, 1)
_YEAR_MS: Final = 365 * 86_400_000


def blank_form(agent: str, currency: str, timezone: str, now_ms: int) -> Form:
    in_a_year = format_time((now_ms + _YEAR_MS) // 3_600_000 * 3_600_000)
    fields = {
        "agent": agent,
        "currency": currency,
        "trigger": "monthly",
        "time": "09:00",
        "timezone": timezone,
        "valid_until": typed.time_text(in_a_year, timezone),
        "run_ttl_s": "1",
    }
    return Form(fields)


def form_of(mandate: MandateView, timezone: str) -> Form:
    unit_s = next(unit for unit in _UNITS_S if mandate.run_ttl_s % unit == 0)
    fields = {
        "id": mandate.id,
        "agent": mandate.agent,
        "purpose": mandate.purpose,
        "currency": mandate.currency,
        "tolerance_percent": mandate.tolerance_percent and f"{mandate.tolerance_percent:g}",
        "run_ttl_s": mandate.run_ttl_s // unit_s,
        "run_ttl_s.unit": unit_s,
        "confirm": mandate.confirm and "on",
        "timezone": mandate.schedule.timezone if mandate.schedule else timezone,
        **{name: getattr(mandate, name) for name in _AMOUNTS},
        **{f"funding.{place}": name for place, name in enumerate(mandate.funding or ())},
    }
    for name in (*_TIMES, "at"):
        fields[name] = (time := getattr(mandate, name)) and typed.time_text(time, timezone)
    if mandate.schedule is None:
        fields["trigger"] = "signal" if mandate.when else "once"
        fields |= mandate.when.model_dump() if mandate.when else {}
    return Form(
        [
            *((name, str(value)) for name, value in fields.items() if value),
            *(("payees", payee) for payee in mandate.payees),
            *(choices_of(mandate.schedule) if mandate.schedule else ()),
        ]
    )


def document_in(form: Form, timezone: str, mistakes: Mistakes) -> MandateDocument | None:
    """None if there are mistakes, which are then noted by the names of their inputs."""
    fields = _terms_in(form, timezone)
    if "purpose" not in fields:
        mistakes["purpose"] = N_("Say what the agent is to do.")
    if "payees" not in fields:
        mistakes["payees"] = N_("Tick at least one.")
    if "tolerance_percent" in fields and "expected_amount" not in fields:
        mistakes["expected_amount"] = N_("Give the expected price too, or no percentage.")
    with mistakes.noted():
        fields |= _trigger_in(form, timezone)
    with mistakes.noted(place=_at_its_input):
        document = MandateDocument.model_validate(fields)
    mistakes.pop("schedule", None)  # It only repeats that the trigger has a mistake.
    return None if mistakes else document


def _at_its_input(wrong: FieldError) -> FieldError:
    return wrong._replace(path=tuple(part for part in wrong.path if isinstance(part, str))[-1:])


def _terms_in(form: Form, timezone: str) -> dict[str, Any]:
    def text(name: str) -> str:
        return form.get(name, "").strip()

    more_payees = typed_names.split("\n".join(text("payees.more").split()))
    fields = {
        "agent": text("agent"),
        "purpose": text("purpose").replace("\r\n", "\n"),
        "payees": [*form.getlist("payees"), *more_payees],
        "currency": text("currency"),
        "tolerance_percent": _percent(text("tolerance_percent")),
        "funding": [value for name, value in form.items() if name.startswith("funding.") and value],
        "confirm": "confirm" in form,
        **{name: typed.amount(text(name)) for name in _AMOUNTS},
        **{name: typed.instant(text(name), timezone) for name in _TIMES},
    }
    given = {name: value for name, value in fields.items() if value not in ("", [])}
    return given | {"run_ttl_s": typed.seconds(text("run_ttl_s"), text("run_ttl_s.unit"))}


def _percent(text: str) -> float | str:
    plain = typed.amount(text.rstrip("% \N{FULLWIDTH PERCENT SIGN}"))
    return float(plain) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", plain) else text


def _trigger_in(form: Form, timezone: str) -> dict[str, Any]:
    kind = form.get("trigger")
    if kind in _SCHEDULES:
        return {"schedule": schedule_in(form) | {"timezone": form.get("timezone", "")}}
    if kind == "once":
        return {"at": typed.instant(form.get("at", ""), timezone)}
    if kind != "signal":
        raise invalid("trigger", N_("Choose when it falls due."))
    op = form.get("op", "")
    value = signal_value(form.get("value", ""), op)
    return {"when": {"signal": form.get("signal", "").strip(), "op": op, "value": value}}


def signal_value(text: str, op: str) -> str:
    """Text is compared exactly, so only a number is read as people type one."""
    return text if op == "eq" else typed.amount(text)
