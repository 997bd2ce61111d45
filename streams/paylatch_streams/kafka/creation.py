"""Makes topics. Where a broker refuses a setting that no promise needs, it does without."""

from collections.abc import Iterable, Mapping
from typing import Final

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from paylatch_streams.kafka.connection import Denied

Configs = Mapping[str, Mapping[str, str]]  # By the topic's name.

_TIMEOUT_S: Final = 10.0
_HOUR_MS: Final = 3_600_000
_REFUSED: Final = (
    KafkaError.POLICY_VIOLATION,
    KafkaError.INVALID_CONFIG,
    KafkaError.INVALID_REQUEST,
)
# Some brokers only set a minimum for these, and any deadline is better than none.
_DEADLINES: Final = ("segment.ms", "max.compaction.lag.ms")
_LATER_MS: Final = (4 * _HOUR_MS, 24 * _HOUR_MS, 7 * 24 * _HOUR_MS)


def is_needed(setting: str, value: str) -> bool:
    """Whether the topic would lose records without it.

    Clean elections and a minimum ISR are needed too, but a broker that fixes them may well fix
    them rightly. So they are judged by what the topic turns out to have, before any role starts.
    """
    return setting in ("cleanup.policy", "retention.ms") or value == "-1"


class Creation:
    def __init__(self, admin: AdminClient, partitions: int, replicas: int | None) -> None:
        self._admin = admin
        self._partitions = partitions
        self._replicas = replicas or -1  # The broker's default.

    def make(self, wanted: Configs) -> set[str]:
        """Returns the names of the settings that the broker refused. Raises Denied."""
        if not (refused := self._ask(wanted)):
            return set()
        needed = {
            name: {key: value for key, value in wanted[name].items() if is_needed(key, value)}
            for name in refused
        }
        made = self._as_much_as_allowed(wanted, needed)
        if refused := self._ask(made):  # A broker may pass in a trial what it then refuses.
            made |= {name: needed[name] for name in refused}
            refused = self._ask({name: needed[name] for name in refused})
        for name, cause in refused.items():
            settings = ", ".join(f"{key}={value}" for key, value in needed[name].items())
            raise Denied(
                f"Kafka refuses to make {name}, even with only what it cannot do without "
                f"({settings}): {cause}"
            )
        return {
            setting
            for name, config in made.items()
            for setting, value in wanted[name].items()
            if config.get(setting) != value
        }

    def _as_much_as_allowed(self, wanted: Configs, needed: Configs) -> dict[str, Mapping[str, str]]:
        """Tries one setting after another, since every provider words its refusals differently."""
        allowed = dict(needed)
        for setting in sorted({key for name in needed for key in wanted[name]}):
            left = {
                name: _values_to_try(setting, wanted[name][setting])
                for name in needed
                if setting in wanted[name] and setting not in needed[name]
            }
            while left:
                trial = {name: {**allowed[name], setting: left[name].pop(0)} for name in left}
                refused = self._ask(trial, is_trial=True)
                allowed |= {name: trial[name] for name in trial if name not in refused}
                left = {name: left[name] for name in refused if left[name]}
        return allowed

    def _ask(self, configs: Configs, *, is_trial: bool = False) -> dict[str, str]:
        """Returns the topics that were refused, with the broker's words."""
        topics = [
            NewTopic(name, self._partitions, self._replicas, config=dict(config))
            for name, config in configs.items()
        ]
        asked = self._admin.create_topics(
            topics, request_timeout=_TIMEOUT_S, validate_only=is_trial
        )
        refused = {}
        for name, creation in asked.items():
            try:
                creation.result()
            except KafkaException as error:
                if (code := error.args[0].code()) == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                    raise Denied(
                        f"the topic {name} is missing or hidden from this Kafka user, who may not "
                        "make it. Run `paylatch init --acls` as an administrator"
                    ) from None
                if code in _REFUSED:
                    refused[name] = error.args[0].str()
                elif code != KafkaError.TOPIC_ALREADY_EXISTS:
                    raise
        return refused


def _values_to_try(setting: str, value: str) -> list[str]:
    later: Iterable[int] = _LATER_MS if setting in _DEADLINES else ()
    return [value, *(str(ms) for ms in later if ms > int(value))]
