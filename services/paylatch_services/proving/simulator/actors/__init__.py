"""Who acts on an account. To add a kind, write its class in a file and list it in `ACTORS`."""

from typing import Final

from paylatch_services.proving.simulator.actors.buyer import Buyer
from paylatch_services.proving.simulator.actors.cashier import Cashier
from paylatch_services.proving.simulator.actors.office import Actor
from paylatch_services.proving.simulator.actors.operator import Operator
from paylatch_services.proving.simulator.actors.orchestrator import Orchestrator
from paylatch_services.proving.simulator.actors.owner import Owner
from paylatch_services.proving.simulator.actors.planner import Planner
from paylatch_services.proving.simulator.actors.pruner import Pruner
from paylatch_services.proving.simulator.actors.runner import Runner
from paylatch_services.proving.simulator.actors.shopper import Shopper
from paylatch_services.proving.simulator.actors.signer import Signer
from paylatch_services.proving.simulator.actors.sourcer import Sourcer
from paylatch_services.proving.simulator.actors.subscriber import Subscriber
from paylatch_services.proving.simulator.actors.support import Support

# In the order in which they set themselves up.
ACTORS: Final[tuple[type[Actor], ...]] = (
    Owner,
    Signer,
    Buyer,
    Shopper,
    Support,
    Subscriber,
    Runner,
    Planner,
    Cashier,
    Orchestrator,
    Sourcer,
    Operator,
    Pruner,
)
