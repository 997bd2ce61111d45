"""An account that buys. The chain's own record says what it has paid."""

import base64
import json
import secrets

from tests.system.api import Account, Api, Device, ok

WALLETS = 150
SIGNATURE_LIFE_S = 15
POLICY = {"currency": "USDC", "per_payment": "10", "daily": "50", "approval_above": "1"}


class Buyer(Account):
    """It has the agent `ops`, the approver `dana`, and 100 USDC in the funding source `main`."""

    def __init__(self, stack, chain, shares_with=None, **policy):
        self.id, self.url, self.chain = f"buyer-{secrets.token_hex(4)}", stack.url, chain
        self.redis = stack.redis
        if shares_with is None:
            self.source, self.wallet = stack.unused_wallets.popitem()
            chain.mint(self.wallet.address, 100_000_000)
        else:
            self.source, self.wallet = shares_with.source, shares_with.wallet
        self.operator = Api(stack.url, stack.operator_token)
        funding = [{"id": "main", "rail": "chain", "source": self.source}]
        opening = {"id": self.id, "timezone": "UTC", "funding": funding}
        self.owner = Api(stack.url, ok(self.operator.post("/v1/accounts", opening))["token"])
        self.dana = Device("dana")
        ok(self.owner.put("/v1/approvers/dana", self.dana.enrolment))
        self.policy = {**POLICY, **policy}
        self.agent = self.add_agent("ops")

    def add_agent(self, name, **policy):
        created = self.owner.post("/v1/agents", {"id": name, "policy": {**self.policy, **policy}})
        return Api(self.url, ok(created)["token"])

    def fetch(self, intent_id, url, agent=None, **more):
        request = {"intent_id": intent_id, "url": url, "max_amount": "10", "currency": "USDC"}
        return (agent or self.agent).post("/v1/fetch", {**request, **more})

    def spent(self):
        """The amount of each transfer out of its wallet, in millionths of a USDC."""
        return [each.amount for each in self.chain.transfers(self.wallet.address)]


def body_of(fetched):
    return base64.b64decode(fetched["response"]["body_base64"])


def json_of(fetched):
    return json.loads(body_of(fetched))
