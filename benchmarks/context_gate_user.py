"""A user at an editor, who asks for things and carries on. It knows nothing of Paylatch.

What should become of a result follows from what the user did, not from the fields on the screen.
"""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Final, Literal

Verdict = Literal["apply", "advisory", "discard"]

DOCUMENTS: Final = ("trip.md", "tax.md", "notes.md", "menu.md")


@dataclass(frozen=True)
class Screen:
    fields: dict[str, str]


@dataclass(frozen=True)
class Asked:
    errand: int
    request_field: str
    in_place_of: int | None


@dataclass(frozen=True)
class Stopped:
    errand: int


Step = Screen | Asked | Stopped


@dataclass
class _Errand:
    request: int
    wording: int
    document: str
    edits: list[int]
    in_dialog: bool
    called_off: bool = False


class User:
    def __init__(self, random: Random) -> None:
        self.random = random
        self.steps: list[Step] = []
        self.errands: list[_Errand] = []
        self._visited = [random.choice(DOCUMENTS)]
        self._edits: dict[str, list[int]] = {name: [] for name in DOCUMENTS}
        self._wordings: list[int] = []  # For each request, how often it was reworded.
        self._undone: set[int] = set()
        self._in_dialog = False
        self._view = {"scroll": "0", "cursor": "0"}

    def wants(self, errand_number: int) -> Verdict:
        errand = self.errands[errand_number]
        reworded = self._wordings[errand.request] != errand.wording
        if errand.called_off or errand.request in self._undone or reworded:
            return "discard"
        looked_away = self._document != errand.document or self._in_dialog != errand.in_dialog
        rewrote = self._edits[errand.document] != errand.edits
        return "advisory" if looked_away or rewrote else "apply"

    def do(self, *actions: "Action") -> None:
        for action in actions:
            action(self)
            self._show()

    @property
    def _document(self) -> str:
        return self._visited[-1]

    def _show(self) -> None:
        fields = {"document": self._document, "text": str(self._edits[self._document])}
        for request, wording in enumerate(self._wordings):
            if request not in self._undone:
                fields[f"request:{request}"] = f"wish {request}, wording {wording}"
        if self._in_dialog:
            fields["dialog"] = "share"
        if self.steps[-1:] != [screen := Screen(fields | self._view)]:
            self.steps.append(screen)

    def _send_off(self, request: int, in_place_of: int | None = None) -> None:
        self._show()
        self.steps.append(Asked(len(self.errands), f"request:{request}", in_place_of))
        edits = list(self._edits[self._document])
        wording = self._wordings[request]
        self.errands.append(_Errand(request, wording, self._document, edits, self._in_dialog))

    def ask(self) -> None:
        self._wordings.append(0)
        self._send_off(len(self._wordings) - 1)

    def try_again(self) -> None:
        """Wants the same thing once, from a fresh attempt."""
        if (last := self.errands[-1]).request not in self._undone:
            last.called_off = True
            self._send_off(last.request, in_place_of=len(self.errands) - 1)

    def press_stop(self) -> None:
        self.errands[-1].called_off = True
        self.steps.append(Stopped(len(self.errands) - 1))

    def undo_request(self) -> None:
        self._undone.add(self.errands[-1].request)

    def redo_request(self) -> None:
        self._undone.discard(self.errands[-1].request)

    def reword_request(self) -> None:
        self._wordings[self.errands[-1].request] += 1

    def open_another(self) -> None:
        self._visited.append(self.random.choice([d for d in DOCUMENTS if d != self._document]))
        self.scroll()

    def go_back(self) -> None:
        self._visited = self._visited[:-1] or self._visited

    def edit(self) -> None:
        self._edits[self._document].append(self.random.getrandbits(32))
        self.move_cursor()

    def undo_edit(self) -> None:
        del self._edits[self._document][-1:]

    def toggle_dialog(self) -> None:
        self._in_dialog = not self._in_dialog

    def scroll(self) -> None:
        self._view["scroll"] = str(self.random.randrange(1, 5000))

    def move_cursor(self) -> None:
        self._view["cursor"] = str(self.random.randrange(1, 5000))

    def hover(self) -> None:
        if self._view.pop("tooltip", None) is None:
            self._view["tooltip"] = "Save"


Action = Callable[[User], None]

_FIDGETS: Final = (User.scroll, User.move_cursor, User.hover)
_WANDERINGS: Final = (User.open_another, User.go_back, User.edit, User.undo_edit)
_ANYTHING: Final = (
    *_FIDGETS * 3,
    *_WANDERINGS * 2,
    *(User.toggle_dialog, User.undo_request, User.redo_request, User.reword_request),
    *(User.press_stop, User.try_again, User.ask),
)

# What the user does while the task runs: one of these stories, or anything at all.
STORIES: Final[dict[str, list[list[Action]] | None]] = {
    "Mere scrolling": [[User.scroll]],
    "Another document opened": [[User.open_another]],
    "The request undone": [[User.undo_request]],
    "A second related task": [[User.ask]],
    "Reworded, stopped or retried": [[User.reword_request], [User.press_stop], [User.try_again]],
    "There and back": [
        [User.open_another, User.go_back],
        [User.open_another, User.edit, User.go_back],
        [User.edit, User.undo_edit],
        [User.edit, User.open_another, User.go_back],
        [User.undo_request, User.redo_request],
    ],
    "Fields appear and vanish": [[User.hover], [User.toggle_dialog], [User.toggle_dialog] * 2],
    "Mixed": None,
}


def session(kind: str, random: Random) -> User:
    user = User(random)
    user.do(*random.choices((*_FIDGETS, *_WANDERINGS, User.toggle_dialog), k=random.randrange(3)))
    user.do(User.ask)
    stories = STORIES[kind]
    story = random.choice(stories) if stories else random.choices(_ANYTHING, k=random.randint(2, 8))
    for action in story:
        user.do(*random.choices(_FIDGETS, k=random.randrange(2)), action)
    user.do(*random.choices(_FIDGETS, k=random.randrange(2)))
    return user
