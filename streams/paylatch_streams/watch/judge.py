"""Counts sightings in memory, and says what to do about them. Pure: the time is given."""

from collections.abc import Iterator
from typing import NamedTuple

from paylatch_streams.watch import rules
from paylatch_streams.watch.board import Report
from paylatch_streams.watch.rules import Alert, Memory
from paylatch_streams.watch.sightings import Sighting, Subject
from paylatch_streams.watch.windows import STEP_S, WINDOW_S, Minute, Tally, minutes_in_window, total


class Pause(NamedTuple):
    agent: Subject
    denial_seq: int


class Dossier:
    """All that is known of one subject."""

    __slots__ = ("_window", "_window_to_s", "memory", "minutes")

    def __init__(self) -> None:
        self.minutes: dict[int, Minute] = {}  # By when each began, in seconds.
        self.memory = Memory()
        self._window, self._window_to_s = Tally(), 0

    def count(self, sighting: Sighting, start_s: int, last_s: int) -> Tally:
        """Adds it to the minute `start_s`, and gives the window whose last minute is `last_s`."""
        if last_s != self._window_to_s:
            self._window, self._window_to_s = total(self.tallies(last_s).values()), last_s
        if (minute := self.minutes.get(start_s)) is None:
            minute = self.minutes[start_s] = Minute()
        if minute.count(sighting):
            self._window.add(sighting)
        return self._window

    def tallies(self, last_s: int) -> dict[int, Tally]:
        before_s = last_s - WINDOW_S
        return {at: each.tally for at, each in self.minutes.items() if before_s < at <= last_s}


class Judge:
    """For the subjects of one partition."""

    def __init__(self) -> None:
        self.dossiers: dict[Subject, Dossier] = {}
        self.unsaved_minutes: dict[tuple[Subject, int], Minute] = {}
        self.unsaved_memories: dict[Subject, Memory] = {}
        self.unreported: set[Subject] = set()
        self._running_s = 0

    def dossier(self, subject: Subject) -> Dossier:
        if (dossier := self.dossiers.get(subject)) is None:
            dossier = self.dossiers[subject] = Dossier()
        return dossier

    def take(self, sightings: list[Sighting], now_ms: int) -> list[Alert | Pause]:
        """Carry out the acts before saving. After a crash they are then repeated, and not lost."""
        acts: list[Alert | Pause] = []
        window_minutes = minutes_in_window(now_ms)
        first_s, running_s = window_minutes[0], window_minutes[-1]
        if running_s != self._running_s:
            self._running_s = running_s
            self._forget_before(first_s)
        for sighting in sightings:
            subject, start_s = sighting.subject, sighting.at_ms // 1000 // STEP_S * STEP_S
            dossier = self.dossier(subject)
            memory = dossier.memory
            alerts: list[Alert] = []
            if start_s >= first_s:
                window = dossier.count(sighting, start_s, max(start_s, running_s))
                self.unsaved_minutes[subject, start_s] = dossier.minutes[start_s]
                alerts += rules.alerts_for(sighting, window, memory)
            if sighting.auto_pause is not None:
                self.unsaved_memories[subject] = memory
                if (reached := rules.strike(sighting, memory, now_ms)) is not None:
                    acts.append(Pause(subject, denial_seq=reached[0]))
                    alerts.append(reached[1])
            if alerts:
                self.unsaved_memories[subject] = memory
                acts += [alert for alert in alerts if memory.remember(alert)]
            self.unreported.add(subject)
        return acts

    def reports(self, now_ms: int, *, of_all: bool) -> Iterator[Report]:
        subjects = self.dossiers.keys() if of_all else self.unreported & self.dossiers.keys()
        self.unreported, running_s = set(), minutes_in_window(now_ms)[-1]
        for subject in subjects:
            dossier = self.dossiers[subject]
            yield Report(subject, dossier.tallies(running_s), dossier.memory.alerts)

    def _forget_before(self, first_s: int) -> None:
        blank = Memory()
        for subject, dossier in list(self.dossiers.items()):
            dossier.minutes = {at: each for at, each in dossier.minutes.items() if at >= first_s}
            if not dossier.minutes and dossier.memory == blank:
                del self.dossiers[subject]
