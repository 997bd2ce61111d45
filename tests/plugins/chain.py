"""A real chain with USDC on it, and the official sellers. `make quick` leaves their tests out.

`paylatch_infra/chain/client.py` says what a chain offers, and `sandbox/seller.py` what is for sale.
"""

import pytest


@pytest.fixture(scope="session")
def start_chain():
    """`throwaway_chain`, for a test that stops the node or moves its clock. Use `with`."""
    from paylatch_infra.chain import throwaway_chain

    return throwaway_chain


@pytest.fixture(scope="session")
def chain(start_chain):
    """A block each second, final two blocks later. It is shared, so use wallets of your own."""
    with start_chain() as shared:
        yield shared


@pytest.fixture
def manual_chain(start_chain):
    """This test's own chain, on which nothing is final until `finalize()`."""
    with start_chain(manual=True) as own:
        yield own


@pytest.fixture(scope="session")
def seller(chain):
    """The official sellers and facilitator on `chain`. For another chain, use `running_seller`."""
    from paylatch_services.sandbox.seller import running_seller

    with running_seller(chain.rpc_url) as shared:
        yield shared
