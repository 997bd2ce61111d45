import json

from benchmarks.verify import run_verify, write_export


def test_the_benchmarks_export_verifies_and_has_whole_lifecycles(tmp_path):
    export = tmp_path / "audit.jsonl"

    run = run_verify(export, write_export(export, 600, approve_every=10))

    entries = [json.loads(line) for line in export.read_bytes().splitlines()]
    kinds = [event["type"] for entry in entries for event in entry["events"]]
    assert len(entries) == 600
    assert run.signatures == kinds.count("approval_signed") > 10
    assert kinds.count("payment_settled") > 150
