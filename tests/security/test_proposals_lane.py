"""Token digests are no secret from whoever reads the journal, so the lane limits the role."""

import asyncio

from paylatch_schemas import commands
from paylatch_schemas.identifiers import shard_of_account, token_digest
from paylatch_streams.kafka.client import LedgerClient
from paylatch_streams.kafka.cluster import Cluster
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.settings import Settings
from tests.system.api import Account


def test_only_agents_and_reporters_are_heard_on_the_proposals_lane(stack):
    account = Account(stack)
    apis = {role: account.add_token(role) for role in ("reporter", "monitor", "approver")}
    apis |= {"agent": account.agent, "owner": account.owner}
    cluster = Cluster(Settings(kafka=stack.kafka, topic_prefix=stack.topic_prefix))

    def refusals(command, roles, lane):
        async def ask():
            async with LedgerClient(cluster) as ledger:
                for role in roles:
                    caller = commands.Caller("token", token_digest=token_digest(apis[role].token))
                    shard = shard_of_account(account.id, cluster.shards)
                    reply = await ledger.ask(
                        shard, caller, command, lane=lane, account=account.id, timeout_s=60
                    )
                    if reply.refused:
                        refused[role] = reply.refused.code

        refused = {}
        asyncio.run(ask())
        return refused

    forbidden = dict.fromkeys(("monitor", "approver", "owner"), "forbidden")
    assert refusals(commands.NoteTokenUse(), apis, Topic.PROPOSALS) == forbidden

    issue = commands.IssueToken("extra", "reporter", token_digest("another"))
    assert refusals(issue, ["owner"], Topic.PROPOSALS) == {"owner": "forbidden"}
    assert refusals(issue, ["owner"], Topic.CONTROLS) == {}
