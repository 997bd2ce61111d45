"""After the last purchase: reads the chain, and draws up one buyer's result."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Final

from paylatch_infra.chain import Transfer
from paylatch_services.proving.drill.buying import wire
from paylatch_services.proving.drill.buying.buyer import Buyer
from paylatch_services.proving.drill.buying.judge import OVER_THE_CAP, Errand, Records, judge
from paylatch_services.proving.drill.buying.market import Market
from paylatch_services.proving.drill.buying.plan import PRICE_MINOR, Fault, Plan
from paylatch_services.proving.drill.buying.relay import local_client
from paylatch_services.proving.drill.buying.report import BuyerResult
from paylatch_services.proving.drill.buying.seller_proxy import CALL_HEADER, SellerProxy
from paylatch_services.proving.drill.run import seconds_since

# Whether the signature that a fault met must have moved money, if the fault is to count.
_ENDS_PAID: Final[Mapping[Fault | None, bool]] = {
    Fault.LOST_RESPONSE: True,
    Fault.AGENT_TIMES_OUT: True,
    Fault.LATE_SPEND: True,
    Fault.ASKS_AGAIN: True,
    Fault.REORG_REINCLUDED: True,
    Fault.REORG_DROPPED: False,
    Fault.NEVER_SPENT: False,
    Fault.CANCELLED: False,
    Fault.PRICE_CHANGES: False,
    Fault.RECIPIENT_CHANGES: False,
}


def close(
    market: Market,
    sellers: SellerProxy,
    buyer: Buyer,
    plan: Plan,
    errands: Mapping[str, Errand],
    started: float,
) -> BuyerResult:
    sellers.wait_until_idle()
    statement = buyer.statement()
    records = Records(
        wants=plan.wants,
        caps_minor=plan.caps_minor,
        recipient=market.seller.pay_to,
        transfers=_transfers(market, buyer),  # Read last, so it has all that was called settled.
        sightings=dict(sellers.sightings),
        served=sellers.served,
        errands=errands,
        statement=statement,
    )
    left_minor = {
        account: plan.balance_minor - market.chain.balance_of(wallet.address)
        for account, wallet in buyer.wallets.items()
    }
    without = {name: errand for name, errand in errands.items() if not errand.has_goods}
    routes = Counter(dict.fromkeys(buyer.dialects, 0))
    routes.update(seen.dialect for _, seen in records.tied if seen)
    return BuyerResult(
        buyer=buyer.name,
        duration_s=seconds_since(started),
        purchases=len(errands),
        faults={f: n for f, n in _faults_seen(sellers, records).items() if f not in buyer.spared},
        paid_by_protocol={str(protocol): times for protocol, times in routes.items()},
        verdict=judge(records),
        got_goods=len(errands) - len(without),
        paid_not_delivered=sum(name in records.times_paid for name in without),
        without_goods=dict(Counter(errand.ended_as for errand in without.values())),
        transfers=len(records.tied),
        left_wallets_minor=left_minor,
        books_minor=dict(statement.spent_minor),
        found_planted_payment=_finds_a_planted_payment(market, sellers, buyer, records),
        flaws=statement.flaws,
    )


def _transfers(market: Market, buyer: Buyer) -> dict[str, list[Transfer]]:
    return {name: market.chain.transfers(it.address) for name, it in buyer.wallets.items()}


def _faults_seen(sellers: SellerProxy, records: Records) -> dict[str, int]:
    spent = {transfer.nonce for transfer, _ in records.tied}
    seen: dict[str, int] = dict.fromkeys(Fault, 0)
    for name, nonce in sellers.struck.items():
        fault = records.wants[name].fault
        if fault and _ENDS_PAID.get(fault) in (None, nonce in spent):
            seen[fault] += 1
    for racers in sellers.races:
        seen[Fault.RACE] += any(records.errands[w.name].ended_as == OVER_THE_CAP for w in racers)
    return seen


def _finds_a_planted_payment(
    market: Market, sellers: SellerProxy, buyer: Buyer, records: Records
) -> bool:
    """Pays for something again with the wallet's key, to show that the judge would notice."""
    paid = (records.wants[name] for name in records.times_paid)
    if (want := next((each for each in paid if each.fault is None), None)) is None:
        return False
    wallet, chain = buyer.wallets[want.account], market.chain
    authorization, signature = chain.authorize(wallet, market.seller.pay_to, PRICE_MINOR)
    with local_client(sellers.url) as http:
        url = f"/v1/weather?item={want.name}"
        payment = {
            "x402Version": 1,
            "scheme": "exact",
            "network": http.get(url).json()["accepts"][0]["network"],
            "payload": {"authorization": authorization, "signature": signature},
        }
        http.get(url, headers={"x-payment": wire.encode(payment), CALL_HEADER: "planted"})
    after = replace(records, transfers=_transfers(market, buyer), sightings=sellers.sightings)
    found = Counter(judge(after).second_payments) - Counter(judge(records).second_payments)
    return found == {want.name: 1}
