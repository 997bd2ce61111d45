from paylatch_schemas.settling import Job
from tests.rails.samples import NO_DEADLINE, order_for


def job_for(intent_id, action="send", *, rail="bank", account="acme", permit=1, life_ms=30_000):
    return Job(action, rail, account, permit, order_for(intent_id), NO_DEADLINE, life_ms)
