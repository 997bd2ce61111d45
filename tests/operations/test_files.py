"""The files in infra/ and the manual keep up with the code."""

import os
import re
import subprocess

from paylatch_infra.containers import KAFKA_IMAGE, REDIS_IMAGE
from paylatch_infra.kafka import security_settings
from paylatch_services.commands.serve import Role
from paylatch_streams.kafka.acls import RIGHTS
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.settings import Settings
from paylatch_streams.views.rights import REDIS_RIGHTS
from tests.operations.rules import ROOT, alert_rules, metrics_in_rules, read_yaml

SERVICES = read_yaml("compose.yaml")["services"]


def test_compose_runs_every_role_on_the_servers_that_are_tested():
    assert set(Role) <= SERVICES.keys()
    assert (SERVICES["kafka"]["image"], SERVICES["redis"]["image"]) == (KAFKA_IMAGE, REDIS_IMAGE)
    [job] = read_yaml("prometheus.yml")["scrape_configs"]
    scraped = {target.partition(":")[0] for target in job["static_configs"][0]["targets"]}
    assert scraped == set(Role) - {Role.BANK}


def test_compose_publishes_only_the_gateway_and_only_on_loopback():
    published = {name: each["ports"] for name, each in SERVICES.items() if "ports" in each}
    assert published == {"gateway": ["127.0.0.1:8400:8400"]}


def test_each_service_is_given_exactly_the_secrets_that_it_reads():
    for name, service in SERVICES.items():
        text = str(service) + (str(read_yaml("rails.yaml")) if "rails" in str(service) else "")
        read = set(re.findall(r"/run/secrets/(\w+)", text))
        if name == "init":
            read |= {f"kafka_{user}" for user in RIGHTS}
        assert read == set(service.get("secrets", ())), name


def output_of(service, last_words, tmp_path):
    """Runs a service's script with its server replaced, and with `hush` in every secret."""
    for secret in SERVICES[service]["secrets"]:
        (tmp_path / secret).write_text("hush\n")
    *shell, script = SERVICES[service]["command"]
    script = script.replace("$$", "$").replace("/run/secrets", str(tmp_path))
    script = re.sub(r"exec \S+( -)?", last_words, script)
    environment = {**SERVICES[service].get("environment", {}), "PATH": os.environ["PATH"]}
    return subprocess.check_output([*shell, script], env=environment, text=True).splitlines()


def test_compose_secures_kafka_as_the_local_stack_does(tmp_path):
    variables = dict(line.split("=", 1) for line in output_of("kafka", "env", tmp_path))
    for key, value in security_settings("hush").items():
        assert variables["KAFKA_" + key.upper().replace(".", "_").replace("-", "___")] == value


def test_compose_secures_redis_as_the_local_stack_does(tmp_path):
    users = [f"user {name} on >hush {rights}" for name, rights in REDIS_RIGHTS.items()]
    assert output_of("redis", "cat", tmp_path) == ['save ""', *users]


def test_compose_runs_each_role_as_its_own_user():
    for role in set(Role) - {Role.BANK}:
        settings = SERVICES[role]["environment"]
        assert settings["PAYLATCH_KAFKA_USER"] == f"paylatch-{role}"
        assert "PAYLATCH_TRUSTED_NETWORK" not in settings


def test_the_manual_has_every_setting_and_topic():
    page = (ROOT / "docs" / "reference" / "operations.md").read_text()
    settings = {f"PAYLATCH_{name.upper()}" for name in Settings.model_fields}
    assert settings - set(re.findall(r"PAYLATCH_\w+", page)) == {"PAYLATCH_DEV_START_LINKS"}
    assert [t for t in Topic if f"`{t}`" not in page and not t.startswith("watch-")] == []


def test_every_alert_says_what_to_do_and_is_in_the_manual():
    page = (ROOT / "docs" / "reference" / "monitoring.md").read_text()
    assert all(rule["annotations"]["action"] and rule["alert"] in page for rule in alert_rules())
    assert all(name.removesuffix("_count") in page for name in metrics_in_rules())
