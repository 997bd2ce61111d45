"""How an owner says what may be spent: agents, policies, payees, caps, mandates and webhooks."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from paylatch._intent import check_time, document
from paylatch._managed import (
    Account,
    AccountCaps,
    Agent,
    AllowedPayee,
    Change,
    Mandate,
    MandateState,
    NewToken,
    Paused,
    Payee,
    Removed,
    Retired,
    RiskRating,
    SavedPayee,
    SavedWebhook,
    Webhook,
)
from paylatch._operations import editing
from paylatch._operations.methods import listing, operation
from paylatch._operations.requests import Pages, get, post, put, write
from paylatch._policy import Amount, Caps, Policy, SavedPolicy
from paylatch._results import Budget, Run, parse
from paylatch_common.flow import Flow
from paylatch_common.http import Call, Query, route
from paylatch_schemas.policy import RiskLevel


class OwnerOperations:
    @operation
    def get_account(self) -> Flow[Account]:
        return get(Account, route("account"))

    @listing
    def history(self, about: str) -> Pages[Change]:
        """Who changed it, when, and from what; for a person, what they signed. Newest first.

        `about` is `payee:ID`, `agent:ID`, `mandate:ID`, `person:ID` or `account`.
        """
        return Pages(Change, route("history"), {"about": about})

    @operation
    def pause_account(self) -> Flow[Paused]:
        """The kill switch for every agent at once, also for those created later."""
        return post(Paused, route("account", "pause"))

    @operation
    def resume_account(self) -> Flow[Paused]:
        """An agent that was paused by itself stays paused."""
        return post(Paused, route("account", "resume"))

    @operation
    def set_account_caps(self, caps: Sequence[Caps]) -> Flow[AccountCaps]:
        """What all agents together may spend. A currency that is not listed loses its caps."""
        return put(AccountCaps, route("account", "caps"), document(caps=caps))

    @listing
    def account_budgets(self) -> Pages[Budget]:
        """Of all agents together, in each currency that has a cap or has been spent."""
        return Pages(Budget, route("account", "budget"))

    @operation
    def create_agent(self, agent: str, policy: Policy) -> Flow[NewToken]:
        """Gives the agent's first token. Safe to call again until that token has been used."""
        return post(NewToken, route("agents"), document(id=agent, policy=policy))

    @listing
    def agents(self, *, retired: bool = False) -> Pages[Agent]:
        """With `retired`, also those that are."""
        return Pages(Agent, route("agents"), _with_retired(retired))

    @operation
    def get_agent(self, agent: str) -> Flow[Agent]:
        return get(Agent, route("agents", agent))

    @operation
    def pause_agent(self, agent: str) -> Flow[Paused]:
        """The kill switch: no further send is permitted, and what waits freezes in place."""
        return post(Paused, route("agents", agent, "pause"))

    @operation
    def resume_agent(self, agent: str) -> Flow[Paused]:
        return post(Paused, route("agents", agent, "resume"))

    @operation
    def set_agent_risk(self, agent: str, level: RiskLevel) -> Flow[RiskRating]:
        """`elevated` asks a person, and `high` denies. A monitor's token can only raise it."""
        return put(RiskRating, route("agents", agent, "risk"), {"level": level})

    @operation
    def retire_agent(self, agent: str) -> Flow[Retired]:
        """For good. Its history stays."""
        return post(Retired, route("agents", agent, "retire"))

    @operation
    def get_policy(self, agent: str, *, version: int | None = None) -> Flow[SavedPolicy]:
        path = route("agents", agent, "policy")
        return SavedPolicy.of((yield Call("GET", path, query={"version": version})))

    @operation
    def set_policy(self, agent: str, policy: Policy, *, if_match: str | None) -> Flow[SavedPolicy]:
        """Replaces the whole policy, also for payments that have not been sent.

        `if_match` is the `etag` from `get_policy`. If the policy has changed since, the problem is
        `precondition_failed`. None overwrites whatever is there.
        """
        path, body = route("agents", agent, "policy"), document(**policy)
        return SavedPolicy.of((yield from editing.replace_policy(path, body, if_match)))

    @operation
    def allow_payee(self, agent: str, payee: str) -> Flow[AllowedPayee]:
        """Adds one payee to the agent's policy, and leaves the rest. Safe to call again."""
        answer = yield from write(Call("PUT", route("agents", agent, "payees", payee)))
        return parse(answer, AllowedPayee)

    @operation
    def disallow_payee(self, agent: str, payee: str) -> Flow[AllowedPayee]:
        """Takes one payee off the agent's policy, and leaves the rest. Safe to call again."""
        return post(AllowedPayee, route("agents", agent, "payees", payee, "remove"))

    @operation
    def add_payee(
        self, payee: str, *, name: str, destinations: Mapping[str, str], category: str | None = None
    ) -> Flow[SavedPayee]:
        """Saves a new payee. `destinations` is by rail. Safe to call again.

        If one with other details has this ID, the problem is `precondition_failed`.
        """
        body = document(name=name, destinations=destinations, category=category)
        return SavedPayee.of((yield from editing.add_payee(route("payees", payee), body)))

    @operation
    def set_payee(
        self,
        payee: str,
        *,
        name: str,
        destinations: Mapping[str, str],
        category: str | None = None,
        if_match: str | None,
    ) -> Flow[SavedPayee]:
        """Replaces all that is known of a payee. A person must sign a changed destination.

        `if_match` is the `etag` from `get_payee`, or None to overwrite, as for `set_policy`.
        """
        body = document(name=name, destinations=destinations, category=category)
        return SavedPayee.of(
            (yield from editing.replace_payee(route("payees", payee), body, if_match))
        )

    @listing
    def payees(self, *, retired: bool = False) -> Pages[Payee]:
        """With `retired`, also those that are."""
        return Pages(Payee, route("payees"), _with_retired(retired))

    @operation
    def get_payee(self, payee: str) -> Flow[SavedPayee]:
        return SavedPayee.of((yield Call("GET", route("payees", payee))))

    @operation
    def set_payee_risk(self, payee: str, level: RiskLevel) -> Flow[RiskRating]:
        return put(RiskRating, route("payees", payee, "risk"), {"level": level})

    @operation
    def retire_payee(self, payee: str) -> Flow[Retired]:
        """For good, and for every agent. Its history stays."""
        return post(Retired, route("payees", payee, "retire"))

    @operation
    def set_mandate(
        self,
        mandate: str,
        *,
        agent: str,
        purpose: str,
        payees: Sequence[str],
        currency: str,
        per_run: Amount,
        valid_until: datetime | str,
        schedule: Mapping[str, str | int] | None = None,
        at: datetime | str | None = None,
        when: Mapping[str, str] | None = None,
        valid_from: datetime | str | None = None,
        total: Amount | None = None,
        expected_amount: Amount | None = None,
        tolerance_percent: float | None = None,
        funding: Sequence[str] | None = None,
        run_ttl_s: int | None = None,
        confirm: bool = False,
    ) -> Flow[Mandate]:
        """Registers a mandate, or replaces all its terms. Give one of `schedule`, `at` and `when`.

        The answer's `next_runs` and `warnings` show whether a schedule means what you meant.
        """
        for name, time in {"valid_until": valid_until, "valid_from": valid_from, "at": at}.items():
            if not isinstance(time, str):  # The gateway names what is wrong with a text.
                check_time(name, time)
        body = document(
            agent=agent,
            purpose=purpose,
            payees=payees,
            currency=currency,
            per_run=per_run,
            valid_until=valid_until,
            schedule=schedule,
            at=at,
            when=when,
            valid_from=valid_from,
            total=total,
            expected_amount=expected_amount,
            tolerance_percent=tolerance_percent,
            funding=funding,
            run_ttl_s=run_ttl_s,
            confirm=confirm,
        )
        return put(Mandate, route("mandates", mandate), body)

    @listing
    def mandates(self) -> Pages[Mandate]:
        """Also those that have ended."""
        return Pages(Mandate, route("mandates"))

    @operation
    def get_mandate(self, mandate: str) -> Flow[Mandate]:
        return get(Mandate, route("mandates", mandate))

    @operation
    def suspend_mandate(self, mandate: str) -> Flow[Mandate]:
        """Cancels its open runs and their unsent payments. Nothing fires until it is resumed."""
        return post(Mandate, route("mandates", mandate, "suspend"))

    @operation
    def resume_mandate(self, mandate: str) -> Flow[Mandate]:
        return post(Mandate, route("mandates", mandate, "resume"))

    @operation
    def revoke_mandate(self, mandate: str) -> Flow[MandateState]:
        """For good. Nothing more is sent under it."""
        return post(MandateState, route("mandates", mandate, "revoke"))

    @operation
    def skip_coming_run(self, mandate: str, due_at: datetime | str) -> Flow[Mandate]:
        """The run that falls due then, such as one of its `next_runs`, will never open."""
        check_time("due_at", due_at)
        return post(Mandate, route("mandates", mandate, "skip"), document(due_at=due_at))

    @operation
    def unskip_coming_run(self, mandate: str, due_at: datetime | str) -> Flow[Mandate]:
        """One of its `skipped_runs` will open after all."""
        check_time("due_at", due_at)
        return post(Mandate, route("mandates", mandate, "unskip"), document(due_at=due_at))

    @operation
    def confirm_run(self, run: str) -> Flow[Run]:
        return post(Run, route("runs", run, "confirm"))

    @operation
    def skip_run(self, run: str) -> Flow[Run]:
        """Its payment is cancelled, unless that has been sent."""
        return post(Run, route("runs", run, "skip"))

    @operation
    def set_webhook(
        self,
        webhook: str,
        url: str,
        *,
        subjects: Sequence[str] | None = None,
        agent: str | None = None,
        rotate: bool = False,
    ) -> Flow[SavedWebhook]:
        """Adds or replaces it. It keeps its signing `secret`, unless you `rotate` that."""
        body = document(url=url, subjects=subjects, agent=agent, rotate=rotate)
        return put(SavedWebhook, route("webhooks", webhook), body)

    @listing
    def webhooks(self) -> Pages[Webhook]:
        return Pages(Webhook, route("webhooks"))

    @operation
    def remove_webhook(self, webhook: str) -> Flow[Removed]:
        """Notices that still wait for it are not sent."""
        return post(Removed, route("webhooks", webhook, "remove"))


def _with_retired(retired: bool) -> Query:
    return {"retired": "true" if retired else None}
