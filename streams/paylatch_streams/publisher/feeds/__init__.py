"""One module for each public topic.

To add one: name it in `kafka.topics`, release its schema in `paylatch_schemas/avro`, write its
module here and list it below. The publisher then fills it from the start of the journal.
"""

from typing import Final

from paylatch_streams.publisher.feed import Feeds
from paylatch_streams.publisher.feeds import (
    approvals,
    attempts,
    callbacks,
    decisions,
    runs,
    settlements,
)

FEEDS: Final = Feeds(
    decisions.FEED,
    approvals.FEED,
    attempts.FEED,
    callbacks.FEED,
    settlements.FEED,
    runs.FEED,
)
