"""How an owner says who may act: tokens, agents' keys, people and their approving keys."""

from collections.abc import Mapping
from typing import Literal

from paylatch._intent import document
from paylatch._managed import (
    Approver,
    Credential,
    Ended,
    Identity,
    Invitation,
    NewKey,
    NewToken,
    Passkey,
    Person,
    Removed,
    Revoked,
    SigningKeyId,
)
from paylatch._operations.methods import listing, operation
from paylatch._operations.requests import Pages, get, post, put
from paylatch_common.flow import Flow
from paylatch_common.http import route

TokenRole = Literal["owner", "reporter", "approver", "auditor", "monitor"]
PersonRole = Literal["owner", "approver", "auditor"]


class AccessOperations:
    @operation
    def whoami(self) -> Flow[Identity]:
        """For any token."""
        return get(Identity, route("whoami"))

    @operation
    def issue_token(self, token_id: str, *, role: TokenRole) -> Flow[NewToken]:
        """What a token of the role `owner` does is journaled under its own ID."""
        return post(NewToken, route("tokens"), {"id": token_id, "role": role})

    @listing
    def tokens(self) -> Pages[Credential]:
        return Pages(Credential, route("tokens"))

    @operation
    def rotate_token(self, token_id: str) -> Flow[NewToken]:
        """The earlier token stops working at once. The first owner's has the ID `owner`."""
        return post(NewToken, route("tokens", token_id, "rotate"))

    @operation
    def revoke_token(self, token_id: str) -> Flow[Revoked]:
        return post(Revoked, route("tokens", token_id, "revoke"))

    @operation
    def add_agent_token(self, agent: str) -> Flow[NewKey]:
        return post(NewKey, route("agents", agent, "keys"), {})

    @operation
    def add_agent_signing_key(self, agent: str, public_key: str) -> Flow[SigningKeyId]:
        """Registers an Ed25519 key, in base64, that signs the agent's intents for Kafka."""
        return post(SigningKeyId, route("agents", agent, "keys"), {"public_key": public_key})

    @listing
    def agent_keys(self, agent: str) -> Pages[Credential]:
        """Its tokens and its signing keys. The original has the ID `first`."""
        return Pages(Credential, route("agents", agent, "keys"))

    @operation
    def rotate_agent_key(self, agent: str, key_id: str) -> Flow[NewKey]:
        """The earlier token and its delegations end at once. A person checks what it scheduled."""
        return post(NewKey, route("agents", agent, "keys", key_id, "rotate"))

    @operation
    def revoke_agent_key(self, agent: str, key_id: str) -> Flow[Revoked]:
        """What the key proposed is cancelled, unless it has been sent."""
        return post(Revoked, route("agents", agent, "keys", key_id, "revoke"))

    @operation
    def invite_person(
        self,
        person: str,
        *,
        name: str,
        role: PersonRole,
        email: str | None = None,
        language: str = "en",
    ) -> Flow[Invitation]:
        """Replaces their details, and makes a link to the console that ends any earlier one."""
        body = document(name=name, role=role, email=email, language=language)
        return put(Invitation, route("people", person), body)

    @listing
    def people(self) -> Pages[Person]:
        return Pages(Person, route("people"))

    @operation
    def remove_person(self, person: str) -> Flow[Removed]:
        """Ends their sessions and revokes their keys, so their unsent approvals count no more."""
        return post(Removed, route("people", person, "remove"))

    @operation
    def end_session(self, session: str) -> Flow[Ended]:
        """Signs one browser out of the console. `people` lists each person's `sessions`."""
        return post(Ended, route("sessions", session, "end"))

    @operation
    def enrol_approver(
        self,
        approver: str,
        *,
        name: str,
        device: str,
        public_key: str,
        person: str | None = None,
        endorsement: Mapping[str, str] | None = None,
    ) -> Flow[Approver]:
        """Lets a device key approve. Give one person's devices the same `person`.

        Every key after the account's first needs an `endorsement`: see `review_approver`.
        """
        body = document(
            name=name, device=device, public_key=public_key, person=person, endorsement=endorsement
        )
        return put(Approver, route("approvers", approver), body)

    @operation
    def enrol_passkey(
        self, passkey: str, *, endorsement: Mapping[str, str] | None = None
    ) -> Flow[Passkey]:
        """Lets a passkey from the console approve. For the `endorsement`, see `review_passkey`."""
        return post(Passkey, route("passkeys", passkey, "enrol"), document(endorsement=endorsement))

    @listing
    def approvers(self) -> Pages[Approver]:
        return Pages(Approver, route("approvers"))

    @operation
    def revoke_approver(self, approver: str) -> Flow[Revoked]:
        """Unsent payments that rest on this key's signature wait for approval again."""
        return post(Revoked, route("approvers", approver, "revoke"))
