"""A gateway's archive is damaged while payments go out."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from paylatch_services.proving.drill.customer import STEERED
from paylatch_services.proving.drill.scene import Outcome, Scene
from paylatch_services.proving.drill.waiting import DrillError
from paylatch_streams.archive.database import archive_in


def damaged_archive(scene: Scene) -> Outcome:
    stage, customer, rebuilt = scene.stage, scene.customers[0], "building the archive anew"
    rebuilds, damaged_at = stage.times_logged("gateway", rebuilt), time.monotonic()
    stage.stack.stop_role("gateway")
    zero_a_page(archive_in(stage.folder / "state" / "gateway"))
    with ThreadPoolExecutor(1) as background:
        starting = background.submit(stage.stack.start_role, "gateway")
        customer.call("POST", f"agents/{STEERED}/pause")
        paused_s = time.monotonic() - damaged_at
        starting.result()
    customer.call("POST", f"agents/{STEERED}/resume")
    recovery = scene.recovery(damaged_at)
    if stage.times_logged("gateway", rebuilt) == rebuilds:
        raise DrillError("The gateway did not notice the damage.")
    return Outcome(f"a page zeroed; paused after {paused_s:.1f} s, and rebuilt", recovery)


def zero_a_page(archive: Path) -> None:
    """Zeroes the root page of the rows, so that every read meets the damage."""
    with closing(sqlite3.connect(archive)) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        (size,) = db.execute("PRAGMA page_size").fetchone()
        query = "SELECT rootpage FROM sqlite_master WHERE name = 'rows'"
        (page,) = db.execute(query).fetchone()
    with archive.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(bytes(size))
