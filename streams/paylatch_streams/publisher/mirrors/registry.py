"""Where the Confluent mirror's schema ID comes from: the user's registry, or else the gateway's."""

import json
import ssl
import threading
from typing import Annotated, Final, TypeVar

import httpx
import msgspec

from paylatch_schemas.avro.confluent import BUILT_IN_ID, SETTLEMENT, is_settlement_schema
from paylatch_streams.settings import Settings

T = TypeVar("T")

_MEDIA_TYPE: Final = "application/vnd.schemaregistry.v1+json"
_TIMEOUT_S: Final = 3.0
# The shards start together, and some registries fail when they are given one schema twice at once.
_REGISTERING: Final = threading.Lock()


class RegistryFailed(Exception):
    """The registry is down, or refuses."""


class _Registered(msgspec.Struct):
    id: Annotated[int, msgspec.Meta(ge=0, lt=2**31)]


class _Found(msgspec.Struct):
    schema: str


class BuiltInRegistry:
    name = "the gateway's registry"

    def register(self, _subject: str) -> int:
        return BUILT_IN_ID

    def means_settlement(self, schema_id: int, _subject: str) -> bool:
        return schema_id == BUILT_IN_ID


class RemoteRegistry:
    def __init__(self, url: str, settings: Settings) -> None:
        given = httpx.URL(url)
        self._url = given.copy_with(userinfo=b"")  # Errors and logs quote it.
        self._auth = (given.username, given.password) if given.userinfo else None
        self._ca = settings.schema_registry_ca
        self.name = f"the registry at {self._url}"

    def register(self, subject: str) -> int:
        """Looks first, so that a user who may only read can use a schema that is there already."""
        path, body = f"subjects/{subject}", {"schema": json.dumps(SETTLEMENT.schema)}
        if found := self._ask(_Registered, path, body):
            return found.id
        with _REGISTERING:
            if found := self._ask(_Registered, f"{path}/versions", body):
                return found.id
        raise RegistryFailed(f"{self.name} answers 404: that is not the address of a registry")

    def means_settlement(self, schema_id: int, subject: str) -> bool:
        found = self._ask(_Found, f"schemas/ids/{schema_id}?subject={subject}")
        return found is not None and is_settlement_schema(found.schema)

    def _ask(self, answer: type[T], path: str, body: dict[str, str] | None = None) -> T | None:
        try:
            with httpx.Client(
                base_url=self._url,
                auth=self._auth,
                headers={"Accept": _MEDIA_TYPE, "Content-Type": _MEDIA_TYPE},
                verify=ssl.create_default_context(cafile=self._ca),
                timeout=_TIMEOUT_S,
                trust_env=False,
            ) as client:
                response = client.request("POST" if body else "GET", path, json=body)
        except (httpx.HTTPError, OSError) as error:
            raise RegistryFailed(f"{self.name} does not answer ({error})") from None
        if response.status_code == httpx.codes.NOT_FOUND:
            return None
        if not response.is_success:
            said = " ".join(response.text.split())
            raise RegistryFailed(f"{self.name} answers {response.status_code}: {said:.200}")
        try:
            return msgspec.json.decode(response.content, type=answer)
        except msgspec.DecodeError as error:
            raise RegistryFailed(f"{self.name} does not answer as a registry ({error})") from None


def registry_of(settings: Settings) -> BuiltInRegistry | RemoteRegistry:
    if settings.schema_registry is None:
        return BuiltInRegistry()
    return RemoteRegistry(settings.schema_registry.get_secret_value(), settings)
