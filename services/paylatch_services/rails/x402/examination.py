"""What `paylatch doctor` checks of a rail's chain, token and wallets."""

import time
from collections.abc import AsyncIterator, Mapping
from decimal import Decimal
from typing import Final

from paylatch_services.rails.chain import NodeError
from paylatch_services.rails.rail import Finding
from paylatch_services.rails.settings import LateSecret, Mistake
from paylatch_services.rails.x402.node import Node
from paylatch_services.rails.x402.signing import Signer, domain_separator
from paylatch_services.rails.x402.token import (
    DECIMALS,
    DECIMALS_OF,
    DOMAIN_SEPARATOR,
    TRANSFER,
    ZERO_ADDRESS,
    Token,
    word,
)

_USUAL_LAG_S: Final = 3600


async def examine(node: Node, token: Token, keys: Mapping[str, LateSecret]) -> list[Finding]:
    findings: list[Finding] = []
    try:
        await node.check_chain()
        findings.append(Finding("ok", f"the node is on chain {token.chain_id}"))
        findings.append(await _examine_token(node, token))
        if findings[-1].level == "ok":
            findings.append(await _examine_finality(node, token))
            findings += [each async for each in _examine_wallets(node, token, keys)]
    except NodeError as error:
        findings.append(Finding("problem", str(error), "check 'rpc_url' and 'chain_id'"))
    return findings


async def _examine_token(node: Node, token: Token) -> Finding:
    if not await node.has_code(token.address):
        return Finding("problem", f"there is no contract at {token.address}", "check 'asset'")
    try:
        decimals = await node.read(token.address, DECIMALS_OF, at=None)
        separator = await node.read(token.address, DOMAIN_SEPARATOR, at=None)
        await node.is_used(token.address, ZERO_ADDRESS, word("0x0"), at=None)
    except NodeError as error:
        what = f"the contract at {token.address} does not answer as USDC does: {error}"
        return Finding("problem", what, "check 'asset'")
    if decimals != DECIMALS:
        what = f"the token has {decimals} decimals, not {DECIMALS}"
        return Finding("problem", what, "set 'asset' to the address of USDC")
    if separator != domain_separator(token):
        what = "the token has another EIP-712 domain, so it would refuse every signature"
        return Finding("problem", what, "check 'asset_name' and 'asset_version'")
    return Finding("ok", f"the token at {token.address} has {DECIMALS} decimals and this domain")


async def _examine_finality(node: Node, token: Token) -> Finding:
    try:
        head = await node.finalized()
        await node.balance(token.address, ZERO_ADDRESS, at=head)
        await node.logs_in(token.address, ((TRANSFER,), (word(token.address),)), head.hash)
    except NodeError as error:
        what = f"the last final block cannot be read, so no purchase would end: {error}"
        return Finding("problem", what, "use a node that keeps the state and logs of final blocks")
    lag_s = max(0, int(time.time()) - head.time_s)
    what = f"the last final block is {lag_s} s old"
    if lag_s > _USUAL_LAG_S:
        return Finding("warning", what, "check that the node keeps up with its chain")
    return Finding("ok", what)


async def _examine_wallets(
    node: Node, token: Token, keys: Mapping[str, LateSecret]
) -> AsyncIterator[Finding]:
    for name, key in keys.items():
        try:
            key.fetch()
        except Mistake as cause:  # As it should be, anywhere but beside the settler.
            what = f"wallet {name!r} was not checked: {cause}"
            yield Finding("warning", what, "run this where the settler runs")
            continue
        try:
            address = Signer(key).address
        except Mistake as cause:
            yield Finding("problem", f"the key of wallet {name!r} is wrong", str(cause))
            continue
        balance = await node.balance(token.address, address, at=None)
        what = f"wallet {name!r} is {address}, and holds {Decimal(balance) / 10**DECIMALS:f} USDC"
        yield Finding("ok", what) if balance else Finding("warning", what, "send USDC to it")
