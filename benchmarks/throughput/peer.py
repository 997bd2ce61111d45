"""The PostgreSQL peer: each style under each load, at its best number of clients."""

import multiprocessing
import time
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from random import Random
from typing import Final, NamedTuple

import psycopg

from benchmarks.throughput import workload
from benchmarks.throughput.meter import Timing
from benchmarks.throughput.peer_server import postgres_server
from benchmarks.throughput.peer_styles import STYLES, Cursor, Style
from benchmarks.throughput.workload import AGENTS, HOT, PAYEES, SPREAD, draw, forbidden, require
from paylatch_infra.progress import say

LOADS: Final = ("authorize", "hot", "lifecycle")

# A plan that is prepared while the tables are empty would go on scanning them.
_BY_INDEX: Final = "-c enable_seqscan=0 -c enable_mergejoin=0 -c enable_hashjoin=0"
_WARM_UP_S: Final = 0.7
_FAULTS: Final = {
    "each entry follows the last": """
        SELECT count(*) FROM (
            SELECT hash = sha256(lag(hash, 1, '') OVER chained || entry)
                AND seq = row_number() OVER chained AS follows
            FROM journal WINDOW chained AS (PARTITION BY account ORDER BY seq)
        ) links WHERE follows IS NOT TRUE""",
    "reservations add up": """
        SELECT count(*) FROM budget LEFT JOIN (
            SELECT agent, sum(amount) FROM payment WHERE status = 'authorized' GROUP BY 1
        ) open USING (agent) WHERE held <> coalesce(sum, 0)""",
    "postings add up": """
        SELECT count(*) FROM (SELECT id, amount FROM payment WHERE status = 'settled') paid
        FULL JOIN (SELECT id, count(*), sum(amount), max(amount) FROM posting GROUP BY 1) sides
        USING (id) WHERE (count, sum, max) IS DISTINCT FROM (2, 0, amount)""",
}


class Trial(NamedTuple):
    server: str
    style: str
    load: str
    clients: int
    seconds: float


@contextmanager
def _session(server: str, options: str = "") -> Iterator[Cursor]:
    with psycopg.connect(server, autocommit=True, options=options) as connection:
        if options:
            connection.prepare_threshold = 0
        yield connection.cursor()


def _client(trial: Trial, number: int, opens_at: float) -> tuple[int, int]:
    """How many intents it finished in all, and inside the timed window."""
    style, random = STYLES[trial.style], Random(number)
    # Bulk clients keep to their own agents, as the consumers of partitions would.
    agents = range(number, AGENTS, trial.clients) if style.per_commit > 1 else range(AGENTS)
    done = in_window = 0
    with _session(trial.server, _BY_INDEX) as db:
        while True:
            intents = [draw(random, agents) for _ in range(style.per_commit)]
            require("each is authorized", set(style.propose(db, intents)), {"authorized"})
            if trial.load == "lifecycle":
                style.settle(db, intents)
            done += len(intents)
            if (since_s := time.monotonic() - opens_at) > trial.seconds:
                return done, in_window
            in_window += len(intents) * (since_s > 0)


def _start_afresh(db: Cursor, accounts: int) -> None:
    db.execute(Path(__file__).with_suffix(".sql").read_bytes())
    db.execute("INSERT INTO chain SELECT generate_series(0, %s::int), 0, ''", [accounts - 1])
    db.execute(
        "INSERT INTO budget SELECT n, n %% %s, %s, %s, %s, %s FROM generate_series(0, %s::int) n",
        [accounts, [*PAYEES], workload.PER_PAYMENT, workload.DAILY, workload.MONTHLY, AGENTS - 1],
    )
    db.execute("CHECKPOINT")  # So that none falls due while the clock runs.


def _try_the_rules(db: Cursor, style: Style) -> None:
    """Leaves one payment settled and two denied."""
    random = Random("rules")
    intent = draw(random)
    rulings = [style.propose(db, [each])[0] for each in (intent, intent, *forbidden(random))]
    require("a retry and two denials", rulings, ["authorized", None, "denied", "denied"])
    for _ in range(2):
        style.settle(db, [intent])


def _run(trial: Trial, clients: Executor) -> Timing:
    with _session(trial.server) as db:
        _start_afresh(db, HOT if trial.load == "hot" else SPREAD)
        opens_at = time.monotonic() + _WARM_UP_S
        running = [clients.submit(_client, trial, n, opens_at) for n in range(trial.clients)]
        done, in_window = map(sum, zip(*(client.result() for client in running), strict=True))
        _try_the_rules(db, STYLES[trial.style])
        db.execute("SET work_mem = '256MB'")
        for promise, faults in _FAULTS.items():
            require(promise, db.execute(faults).fetchone(), (0,))
        db.execute(
            "SELECT count(*), (SELECT count(*) FROM journal), "
            "count(*) FILTER (WHERE status = 'settled') FROM payment"
        )
        settled = 1 + (done if trial.load == "lifecycle" else 0)
        require("payments, entries and settlements", db.fetchone(), (done + 3, done + 3, settled))
        # Now, so that no vacuum or checkpoint of these tables runs on Paylatch's clock.
        db.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return Timing(in_window, trial.seconds, note=f"{trial.clients} clients")


class Peer:
    def __init__(self, server: str, clients: Executor) -> None:
        self._server, self._clients = server, clients
        self._best_clients: dict[tuple[str, str], int] = {}

    def sweep(self, style: str, load: str, seconds: float) -> Timing:
        """Tries each number of clients, and gives the best trial."""
        counts = STYLES[style].client_counts
        trials = {count: self._try(style, load, count, seconds) for count in counts}
        say(f"  {style}, {load}: {', '.join(f'{t.rate:,.0f} ({t.note})' for t in trials.values())}")
        best = self._best_clients[style, load] = max(counts, key=lambda count: trials[count].rate)
        return trials[best]

    def run(self, style: str, load: str, seconds: float) -> Timing:
        """With the number of clients that `sweep` found best."""
        return self._try(style, load, self._best_clients[style, load], seconds)

    def _try(self, style: str, load: str, clients: int, seconds: float) -> Timing:
        return _run(Trial(self._server, style, load, clients, seconds), self._clients)


@contextmanager
def running_peer() -> Iterator[Peer]:
    most = max(max(style.client_counts) for style in STYLES.values())
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    with postgres_server() as server, ProcessPoolExecutor(most, context) as clients:
        [*clients.map(time.sleep, [1] * most)]  # Starts every client process.
        yield Peer(server, clients)
