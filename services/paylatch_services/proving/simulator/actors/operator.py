"""A platform's operator, who suspends and closes a customer, and the owner who resists."""

from paylatch_schemas import commands as c
from paylatch_schemas import events as e
from paylatch_schemas.entry import Entry
from paylatch_services.proving.simulator.actors.office import (
    AGENTS,
    OPERATOR,
    OWNER,
    Actor,
    Office,
)
from paylatch_services.proving.simulator.ledger import Heard
from paylatch_services.proving.simulator.stage import SECOND


class Operator(Actor):
    extra_weight = 12

    def __init__(self, office: Office) -> None:
        super().__init__(office)
        self._is_leaving = False
        self._owner_is_shut_out = False
        office.ledger.on_entry.append(self._follow)

    def act(self) -> None:
        office, stage = self.office, self.stage
        if stage.chance(0.25):
            self._is_leaving = True
            self._close(tries=6)
            return
        if stage.chance(0.3):
            office.ask(OWNER, c.PauseAccount())
        office.ask(OPERATOR, c.SuspendAccount())
        stage.after(stage.between(0, 3 * SECOND), self._resist)
        stage.after(stage.between(3 * SECOND, 10 * SECOND), self._unsuspend)

    def tidy_up(self) -> None:
        """A case that opens after the closing is ended in the reopened account."""
        office, state = self.office, self.office.box.standing.state
        has_case = any(intent.case for intent in office.box.intents.values())
        if state == "closed":
            if has_case:
                office.ask(OPERATOR, c.ReopenAccount(), self._let_owner_in)
        elif self._is_leaving:
            self._let_owner_in()
            self._close(tries=1)
        elif state == "suspended":
            self._unsuspend()

    def _follow(self, entry: Entry) -> None:
        if entry.account != self.office.account:
            return
        for event in entry.events:
            if isinstance(event, e.AccountClosed):
                self._owner_is_shut_out = True
                if self.stage.chance(0.5):  # Before its gateway knows of the closing.
                    self.stage.after(0, self._resist)
            elif isinstance(event, e.TokenRotated) and event.credential == OWNER:
                self.office.reissued[OWNER] = event.token_digest
                self._owner_is_shut_out = False

    def _resist(self) -> None:
        """The owner tries every way to go on."""
        agents = (c.ResumeAgent(agent) for agent in AGENTS)
        for command in (c.UnsuspendAccount(), c.ResumeAccount(), *agents):
            self.office.ask(OWNER, command)

    def _unsuspend(self) -> None:
        office, stage = self.office, self.stage
        if self._is_leaving:
            return
        if stage.strikes("operator.late_unsuspension", 0.2):
            office.overtake(OPERATOR, c.UnsuspendAccount(), c.SuspendAccount())
            stage.after(5 * SECOND, self._unsuspend)
        else:
            office.ask(OPERATOR, c.UnsuspendAccount())

    def _close(self, tries: int) -> None:
        """It does not look at what is in doubt. If refused, it suspends and tries again."""
        office, stage = self.office, self.stage

        def hear(heard: Heard) -> None:
            if heard.refusal == "money_in_doubt" and tries > 1:
                office.ask(OPERATOR, c.SuspendAccount())
                stage.after(stage.between(SECOND, 30 * SECOND), self._close, tries - 1)

        if stage.strikes("operator.late_reopening", 0.1):
            office.overtake(OPERATOR, c.ReopenAccount(), c.CloseAccount(), hear)
        else:
            office.ask(OPERATOR, c.CloseAccount(), hear)

    def _let_owner_in(self, _: Heard | None = None) -> None:
        if self._owner_is_shut_out:
            digest = self.office.digest(f"{OWNER}-{self.stage.now_ms}")
            self.office.ask(OPERATOR, c.RotateToken(OWNER, digest))
