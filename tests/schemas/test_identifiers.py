from paylatch_schemas.identifiers import (
    account_tag,
    provider_key,
    tag_of_provider_key,
    tag_of_token,
)
from paylatch_schemas.minting import new_token


def test_a_provider_key_never_changes_between_versions():
    # A payment that is open during an upgrade would otherwise go out under a second key.
    assert provider_key("ledger", "acme", "inv-088", 0) == "QIVTHLMHYFBD7WZSBPWL4UPHMW5QKELO"


def test_each_ledger_account_intent_and_generation_has_its_own_key():
    parts = [
        ("ledger", "acme", "a", 0),
        ("other", "acme", "a", 0),
        ("ledger", "other", "a", 0),
        ("ledger", "acme", "A", 0),
        ("ledger", "acme", "a", 1),
    ]
    assert len({provider_key(*each) for each in parts}) == len(parts)


def test_keys_and_tokens_lead_to_their_account():
    assert tag_of_provider_key(provider_key("ledger", "acme", "a", 0)) == account_tag("acme")
    assert tag_of_token(new_token("acme")) == account_tag("acme")
    assert tag_of_provider_key("not a key") is None
    assert tag_of_token(new_token("acme") + "\n") is None
