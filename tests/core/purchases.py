"""What the tests of purchases share: a ledger with a wallet, and the moves of a gateway."""

from msgspec.structs import replace

from paylatch_schemas import commands as c
from paylatch_schemas.money import parse_amount
from paylatch_schemas.origins import AllowedOrigin, seller_of
from paylatch_schemas.payments import Claims, Funding, Terms
from paylatch_schemas.policy import Budget
from paylatch_schemas.purchases import Checkout, Purchase
from paylatch_schemas.settling import Job, RailProfile
from tests.core.harness import ANNA, FUNDING, HOUR, OPERATOR, SECOND, Ledger, bearer, digest

WALLET = RailProfile("chain", 0, False, 10 * SECOND, 2 * SECOND, HOUR)
WALLET_FUNDING = Funding("wallet", "chain", "main")

API = "https://api.example.com"
SELLER = "api.example.com"
TILL = "0x" + "a" * 40
OTHER_TILL = "0x" + "b" * 40
NONCE = "0x" + "1" * 64
OTHER_NONCE = "0x" + "2" * 64

OPEN_MS = 8 * SECOND
LIFE_MS = 60 * SECOND


def budget(currency="USDC", per_payment="1", **amounts) -> Budget:
    minor = {
        f"{name}_minor": parse_amount(amount, currency, allow_zero=True)
        for name, amount in (amounts | {"per_payment": per_payment}).items()
    }
    return Budget(currency, **minor)


def allow(*entries) -> tuple[AllowedOrigin, ...]:
    """Each is an origin, or an origin and its pinned recipient."""
    return tuple(AllowedOrigin(e) if isinstance(e, str) else AllowedOrigin(*e) for e in entries)


class Shop(Ledger):
    """Agent ops may spend 1 USDC at a time at the API. The settler serves the wallet's rail."""

    @classmethod
    def ready(cls, **terms) -> "Shop":
        shop = cls(rail=WALLET)
        shop.open_account(funding=(*FUNDING, WALLET_FUNDING))
        shop.save_payee("nord")
        shop.add_agent("ops", **terms)
        shop.enrol(ANNA)
        return shop

    def add_agent(self, agent, **terms):
        return super().add_agent(agent, **_buyer(terms))

    def set_policy(self, agent="ops", **terms):
        return super().set_policy(agent, **_buyer(terms))

    def checkout(self, nonce=None, **changes) -> Checkout:
        """Each has a key of its own, as each call to a gateway has."""
        key, deadline_s = f"courier-{next(self._request_ids)}", (self.now_ms + LIFE_MS) // 1000
        return replace(Checkout(key, self.now_ms + OPEN_MS, deadline_s, nonce), **changes)

    def purchase(
        self,
        intent_id,
        amount="0.1",
        *,
        agent="ops",
        origin=API,
        path=None,
        recipient=TILL,
        nonce=None,
        rail="chain",
        currency="USDC",
        run=None,
        task=None,
        **claims,
    ) -> c.ProposePayment:
        """The path is the intent's ID unless one is given, so that requests differ."""
        path = path or f"/{intent_id}"
        request = digest(origin + path)
        purchase = Purchase("GET", origin, path, request, rail, recipient, nonce is not None)
        minor, seller = parse_amount(amount, currency), seller_of(origin)
        terms = Terms(agent, minor, currency, seller, run=run, task=task, purchase=purchase)
        checkout = self.checkout(nonce)
        return c.ProposePayment(intent_id, terms, self.now_ms, Claims(**claims), checkout)

    def fetch(self, intent_id, amount="0.1", **fields) -> str:
        """The status after one call through a gateway. Takes what `purchase` takes."""
        command = self.purchase(intent_id, amount, **fields)
        self.do(command, bearer(command.terms.agent))
        return self.status(intent_id)

    def release_signature(self) -> Job:
        return self.work("send", "pending", sealed="sealed")

    def respond(self, intent_id, status=200):
        return self.send(c.ReportResponse(intent_id, status), OPERATOR)

    def buy(self, intent_id, amount="0.1", status=200, **fields) -> Job:
        """A purchase that the seller answers with `status`, and that the chain shows paid."""
        self.fetch(intent_id, amount, **fields)
        job = self.release_signature()
        assert job.order.intent_id == intent_id
        assert self.respond(intent_id, status).refused is None
        self.work("inquire", "succeeded")
        return job

    def last_events(self) -> list[type]:
        return [type(event) for event in self.entries[-1].events]


def _buyer(terms: dict) -> dict:
    """`usdc` holds the limits of the second currency, as `budget` takes them."""
    terms = dict(terms)
    limits = budget(**terms.pop("usdc", {}))
    return {"origins": allow(API), "other_currencies": (limits,)} | terms
