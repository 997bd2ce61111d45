"""What an actor is, and what the actors of one account share."""

from collections.abc import Iterable, Mapping
from typing import ClassVar, Final

from paylatch_schemas import commands as c
from paylatch_schemas.identifiers import token_digest
from paylatch_schemas.payments import Claims, Terms
from paylatch_schemas.settling import RailProfile
from paylatch_services.proving.simulator.buying.sellers import Sellers
from paylatch_services.proving.simulator.buying.wallet import Wallets
from paylatch_services.proving.simulator.ledger import CONTROLS, PROPOSALS, Heard, Ledger, Listener
from paylatch_services.proving.simulator.model import Box, Model
from paylatch_services.proving.simulator.stage import SECOND
from paylatch_streams.kafka.topics import Lane

OWNER: Final = "owner"
OPERATOR: Final = "operator"
AGENTS: Final = ("buyer", "support")

_TIMEOUT_MS: Final = 5 * SECOND
_TRIES: Final = 4


def proposer(terms: Terms) -> str:
    """A delegate's token goes by the name of its delegation."""
    return terms.delegation or terms.agent


class Office:
    """One account, as its people and agents reach it through a gateway."""

    def __init__(
        self,
        account: str,
        timezone: str,
        rails: Mapping[str, RailProfile],
        wallets: Wallets,
        sellers: Sellers,
        ledger: Ledger,
        model: Model,
        closes_ms: int,
    ) -> None:
        self.account = account
        self.timezone = timezone
        self.rails = rails  # The banks.
        self.wallets = wallets
        self.sellers = sellers
        self.payees = [f"{name}-{rail}" for rail in rails for name in ("nord", "sud")]
        self.stage = ledger.stage
        self.ledger = ledger
        self.model = model
        self.closes_ms = closes_ms  # Mandates and waits end about then, so that the world can rest.
        self.reissued: dict[str, str] = {}  # The digests of tokens that replaced the first.
        self._seen_seq = 0
        self._requests = self._intents = self._invoices = 0

    def digest(self, who: str) -> str:
        return self.reissued.get(who) or token_digest(f"{self.account}/{who}")

    @property
    def box(self) -> Box:
        return self.model.boxes[self.account]

    def invoice(self) -> str:
        """A reference that nobody here has used."""
        self._invoices += 1
        return f"Inv-{self._invoices}"

    def propose(
        self, terms: Terms, expires_at_ms: int | None = None, by: str | None = None
    ) -> c.ProposePayment:
        """Every account counts from one, so the same IDs meet on each rail."""
        self._intents += 1
        intent_id, claims = f"i{self._intents}", Claims(expires_at_ms)
        intent = c.ProposePayment(intent_id, terms, self.stage.now_ms, claims)
        self.ask(by or proposer(terms), intent)
        return intent

    def request(self, who: str, command: c.Command) -> c.Request:
        """A request that is made now, whenever it is sent."""
        if view := self.ledger.view(self.account):
            self._seen_seq = view.head.seq
        self._requests += 1
        caller = (
            c.Caller("operator") if who == OPERATOR else c.Caller("token", "", self.digest(who))
        )
        request_id = f"{self.account}-{self._requests}"
        return c.Request(request_id, caller, command, self.account, seen_seq=self._seen_seq)

    def ask(self, who: str, command: c.Command, then: Listener | None = None) -> None:
        """Retries the request a few times until it is answered, as a client would."""
        lane: Lane = CONTROLS if who in (OWNER, OPERATOR) else PROPOSALS
        request = self.request(who, command)
        answered = False

        def hear(heard: Heard) -> None:
            nonlocal answered
            if not answered and then is not None:
                then(heard)
            answered = True

        def send(tries: int) -> None:
            if tries and not answered:
                self.ledger.ask(lane, request, hear)
                self.stage.after(_TIMEOUT_MS, send, tries - 1)

        send(_TRIES)

    def overtake(
        self, who: str, earlier: c.Command, later: c.Command, then: Listener | None = None
    ) -> None:
        """The earlier command is held up on its way, and arrives after the later one."""
        overtaken = self.request(who, earlier)
        self.ask(who, later, then)
        self.stage.after(2 * SECOND, self.ledger.ask, CONTROLS, overtaken)


class Actor:
    weight: ClassVar[int] = 0  # How often it acts during a shift, against the other actors.
    extra_weight: ClassVar[int] = 0  # Added in the last shift, when things may end for good.

    def __init__(self, office: Office) -> None:
        self.office = office
        self.stage = office.stage

    def set_up(self) -> Iterable[tuple[str, c.Command]]:
        """Who asks for what, before any fault strikes."""
        return ()

    def act(self) -> None:
        """One move, at a random moment of a shift."""

    def tidy_up(self) -> None:
        """Called now and then between shifts and at the end, to clear what waits for it."""
