import re
from pathlib import Path

from ruamel.yaml import YAML

ROOT = Path(__file__).resolve().parents[2]


def read_yaml(name):
    return YAML(typ="safe").load(ROOT / "infra" / name)


def alert_rules():
    return [rule for group in read_yaml("alerts.yml")["groups"] for rule in group["rules"]]


def metrics_in_rules():
    return {name for rule in alert_rules() for name in re.findall(r"paylatch_\w+", rule["expr"])}
