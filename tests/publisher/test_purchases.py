from tests.books.purchases import SELLER, two_purchases
from tests.publisher.test_feeds import events, published


def test_a_purchase_is_published_in_the_released_schemas_without_its_secrets():
    ledger = two_purchases()

    assert published(ledger, "settlement", "payee", "amount_minor", "currency") == [
        (SELLER, 12_345, "USDC"),
        (SELLER, 250_000, "USDC"),
    ]
    assert b"secret-signature" in b"".join(ledger.lines)
    assert b"secret" not in b"".join(event.encode() for event in events(ledger))
