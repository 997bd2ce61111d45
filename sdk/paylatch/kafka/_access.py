"""Settings for brokers whose tokens librdkafka cannot fetch by itself."""

from functools import partial
from typing import Any

from paylatch_common.kafka_tokens import Tokens, from_aws


def msk_iam(region: str) -> dict[str, Any]:
    """A `config` for Amazon MSK with IAM. Needs the `msk` extra, and AWS credentials."""
    tokens = Tokens(partial(from_aws, region))
    tokens.current()  # So that missing credentials are reported here, and in plain words.
    return {"security.protocol": "SASL_SSL", "sasl.mechanism": "OAUTHBEARER", "oauth_cb": tokens}
