"""The sandbox bank's SEPA desk, over real files. It pays every file that it is given."""

import time
from contextlib import contextmanager

from paylatch_services.rails.sepa.settings import SepaSettings
from paylatch_services.sandbox.bank import Bank
from paylatch_services.sandbox.faults import Arming, Fault
from paylatch_services.sandbox.sepa import SepaDesk

# A file gets no status code, and has no key that could expire.
FAULTS = set(Fault) - {Fault.RATE_LIMITED, Fault.UNAVAILABLE, Fault.KEY_EXPIRED, Fault.FORGET_KEY}
NEEDS_A_PERSON = {Fault.TIMEOUT_BEFORE, Fault.ERROR_BEFORE}  # The bank has lost the file.
REFUNDS = False

DEBTOR = {"debtor_name": "Acme GmbH", "debtor_town": "Hamburg", "debtor_country": "DE"}


class SepaBank:
    source = "DE89 3704 0044 0532 0130 00"
    destination = "NO93 8601 1117 947"
    currency = "EUR"

    def __init__(self, folder):
        self.bank = Bank()
        self.desk = SepaDesk(self.bank, folder)
        places = {"outbox": str(self.desk.orders), "inbox": str(self.desk.reports)}
        # No fault makes a folder slow, so no test waits for the timeout.
        self.settings = SepaSettings(kind="sepa", report_within_s=0, **places, **DEBTOR)
        self._now_ms = time.time_ns() // 1_000_000

    def arm(self, fault):
        self.bank.arm(Arming(fault, delay_ms=1000))

    def work(self):
        self.bank.advance(self._now_ms)
        self.desk.take_orders(self._now_ms)
        self.desk.report(self.bank.books.changes, self._now_ms)
        self.bank.books.changes.clear()

    def commit_late(self):
        self._now_ms += 1000
        self.work()

    def moved(self):
        return [transfer.amount_minor for transfer in self.bank.books.transfers()]


@contextmanager
def running(folder):
    yield SepaBank(folder)
