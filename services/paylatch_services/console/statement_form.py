"""The form that uploads a statement, and says how to read it."""

import hashlib
import re
from datetime import date
from typing import Final

from starlette.datastructures import MultiDict

from paylatch_common.bank_statements.layout import CHOICES, with_setting
from paylatch_common.bank_statements.layout_files import BadLayout, decoded_layout, shipped_texts
from paylatch_common.bank_statements.reconciling import GRACE_DAYS
from paylatch_services.console import typed
from paylatch_services.console.forms import Mistakes
from paylatch_services.console.language import N_
from paylatch_services.console.visit import Visit
from paylatch_services.operations.books import layouts
from paylatch_services.operations.books.jobs import Choice, StatementJob

_OFFERED: Final = ("column", "word", "sign", *CHOICES)
_MOST_GRACE_DAYS: Final = 365
_SETTINGS: Final = {
    "currency": N_("Give a currency's code, such as EUR."),
    "encoding": N_("Give an encoding, such as gbk or cp1252."),
}


def day_in(text: str, field: str, mistakes: Mistakes) -> date | None:
    """None if nothing was typed, or a mistake."""
    try:
        return date.fromisoformat(text) if text else None
    except ValueError:
        mistakes[field] = N_("Give a day, such as 2027-01-31.")
        return None


def days_in(form: MultiDict, mistakes: Mistakes) -> tuple[date | None, date | None]:
    first, last = (day_in(form.get(f, "").strip(), f, mistakes) for f in ("first_day", "last_day"))
    if first and last and first > last:
        mistakes["last_day"] = N_("The last day cannot be before the first.")
    return first, last


class StatementForm:
    """`values` is what the next page's form starts with."""

    def __init__(self, visit: Visit) -> None:
        self._visit = visit
        self.values, self.mistakes = MultiDict(visit.form), Mistakes()
        self.is_file_kept = False

    @property
    def chosen(self) -> list[Choice]:
        """The remedies that the person has taken up."""
        parts = (each.split(":", 2) for each in self.values.getlist("choice"))
        found = (Choice(*each) for each in parts if len(each) == 3 and each[0] in _OFFERED)
        return list(dict.fromkeys(found))

    async def file(self) -> bytes | None:
        """The upload, or else the one that the form names, which any gateway may have taken."""
        visit, drafts, data = self._visit, self._visit.backend.drafts, None
        author, digest = visit.author or "", visit.field("digest")
        if upload := visit.files.get("file"):
            data, digest = upload.data, hashlib.sha256(upload.data).hexdigest()
            self.values.update({"digest": digest, "name": upload.name[-100:]})
            self.is_file_kept = await drafts.keep_file(author, digest, visit.key, data)
        elif not digest:
            self.mistakes["file"] = N_("Choose the statement's file.")
        elif (data := await drafts.find_file(author, digest, visit.key)) is None:
            self.mistakes["file"] = N_("Paylatch no longer has the file. Choose it again.")
        else:
            self.is_file_kept = True
        return data

    def layout(self, kept: str) -> str:
        if upload := self._visit.files.get("layout_file"):
            try:
                text = decoded_layout(upload.data, layouts.NAME)
            except BadLayout as error:
                self.mistakes["layout_file"] = str(error)
            else:
                self.values.update({"layout": "own", "own_layout": text})
        # A browser changes the line endings of what it sends back.
        own = re.sub(r"\r\n?", "\n", self.values.get("own_layout", ""))
        known = {"kept": kept, "none": "", "own": own, **shipped_texts()}
        if (name := self.values.get("layout", "kept")) not in known:
            self.mistakes["layout"] = N_("Choose one of these layouts.")
        return known.get(name, "")

    def job(self, funding: str, kept_layout: str, import_if: str | None) -> StatementJob:
        first_day, last_day = days_in(self.values, self.mistakes)
        grace_days = typed.number(self._visit.field("grace_days") or str(GRACE_DAYS))
        if isinstance(grace_days, str) or grace_days > _MOST_GRACE_DAYS:
            self.mistakes["grace_days"], grace_days = N_("Give a number of days, up to 365."), 0
        # The reader's messages name the file, so it keeps what is harmless of its name.
        name = re.sub(r"[^A-Za-z0-9._-]+", "_", self.values.get("name", ""))[-60:].strip("._")
        return StatementJob(
            file=name or "statement",
            funding=funding,
            layout=self.layout(kept_layout),
            choices=(*self.chosen, *self._typed_choices()),
            first_day=first_day,
            last_day=last_day,
            grace_days=grace_days,
            import_if=import_if,
        )

    def _typed_choices(self) -> list[Choice]:
        field = self._visit.field
        headings = {role: field(f"{role}_heading") for role in ("date", "amount")}
        choices = [Choice("column", role, text) for role, text in headings.items() if text]
        for name in filter(field, _SETTINGS):
            try:
                with_setting(name, field(name))
            except ValueError:
                self.mistakes[name] = _SETTINGS[name]
            choices.append(Choice(name, "", field(name)))
        return choices
