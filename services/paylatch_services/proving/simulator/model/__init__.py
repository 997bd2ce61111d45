"""The judge: it watches the journal, the replies, the banks and the chain.

It shares only the record types with the core. An import contract keeps it so.
"""

from paylatch_services.proving.simulator.model.box import Box
from paylatch_services.proving.simulator.model.delegations import Delegation
from paylatch_services.proving.simulator.model.excuses import why_a_person_is_needed
from paylatch_services.proving.simulator.model.intent import Intent, Violation
from paylatch_services.proving.simulator.model.judge import Model
from paylatch_services.proving.simulator.model.mandate import Run
from paylatch_services.proving.simulator.model.purchases import Signature
from paylatch_services.proving.simulator.model.waits import CASE_AFTER_MS

__all__ = [
    "CASE_AFTER_MS",
    "Box",
    "Delegation",
    "Intent",
    "Model",
    "Run",
    "Signature",
    "Violation",
    "why_a_person_is_needed",
]
