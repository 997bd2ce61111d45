"""Everything that a client does, by who does it. Each is written once, for both clients."""

from paylatch._operations.access import AccessOperations
from paylatch._operations.agent import AgentOperations
from paylatch._operations.approver import ApproverOperations
from paylatch._operations.operator import OperatorOperations
from paylatch._operations.owner import OwnerOperations


class Operations(
    AgentOperations, OperatorOperations, OwnerOperations, AccessOperations, ApproverOperations
):
    """The token decides which of them the gateway allows."""
