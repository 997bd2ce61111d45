"""The operator's, the owner's and the approver's calls, against a real stack."""

import secrets
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from types import SimpleNamespace

import httpx
import pytest

from paylatch import DeviceKey, FundingSource, OutcomeUnknown, Policy, Problem
from paylatch_schemas.documents.policy import POLICY_FIELDS
from tests.sdk.support import bank_of, both, client_of, invoice
from tests.waiting import eventually

POLICY: Policy = {
    "currency": "EUR",
    "per_payment": Decimal(150),
    "approval_above": "100",
    "payees": ["nord"],
    "may_request_payees": True,
}


@pytest.fixture
def kind():
    return "sync"


@pytest.fixture
def acme(stack, kind):
    """A new customer, with a client for each role. Maria approves, with `signer`."""
    with ExitStack() as clients:

        def connect(token):
            return clients.enter_context(client_of(kind, stack.url, token))

        id, key = f"sdk-{secrets.token_hex(4)}", DeviceKey.generate()
        operator = connect(stack.operator_token)
        opened = operator.create_account(id, funding={"sandbox": id}, timezone="Asia/Tokyo")
        owner = connect(opened.token)
        owner.add_payee("nord", name="Nord", destinations={"sandbox": "DE89"})
        owner.enrol_approver("maria", name="Maria", device="app", public_key=key.public_key)
        yield SimpleNamespace(
            id=id,
            connect=connect,
            operator=operator,
            owner=owner,
            agent=connect(owner.create_agent("ops", POLICY).token),
            approver=connect(owner.issue_token("app", role="approver").token),
            signer={"approver": "maria", "key": key},
        )


@pytest.fixture
def lose_answer(tamper):
    """The gateway carries out the next write, and its answer is lost."""

    def install(meanwhile=lambda: None):
        lost = []

        def change(request, response):
            if request.method != "GET" and not lost:
                lost.append(request)
                assert response.is_success, response.text
                meanwhile()
                raise httpx.ReadError("lost")
            return response

        tamper(change)

    return install


def code_of(call, *args, **kwargs):
    with pytest.raises(Problem) as refused:
        call(*args, **kwargs)
    return refused.value.code


def paid(stack, acme):
    with bank_of(stack) as bank:
        return [(t.intent_id, t.destination) for t in bank.transfers() if t.source == acme.id]


def test_the_policy_type_has_every_field():
    assert Policy.__annotations__.keys() == POLICY_FIELDS.keys()


@both
def test_a_customer_is_suspended_closed_and_still_read(acme):
    operator, owner = acme.operator, acme.owner

    assert operator.suspend_account(acme.id).state == "suspended"
    assert acme.id in [each.id for each in operator.accounts(state="suspended")]
    assert owner.get_agent("ops").frozen
    assert operator.unsuspend_account(acme.id).state == owner.get_account().state == "active"

    assert operator.close_account(acme.id).state == "closed"
    assert code_of(owner.get_account) == "invalid_token"
    auditor = acme.connect(operator.issue_auditor_token(acme.id, "tax").token)
    assert auditor.get_account().state == "closed"
    assert operator.revoke_auditor_token(acme.id, "tax").revoked
    assert code_of(auditor.get_account) == "invalid_token"

    assert operator.reopen_account(acme.id).state == "suspended"
    savings = FundingSource(id="savings", rail="sandbox", source="s-1")
    operator.set_funding(acme.id, [savings])
    again = acme.connect(operator.reissue_owner_token(acme.id).token)
    assert again.get_account().funding == (savings,)


@both
def test_the_history_tells_who_changed_a_payee_and_the_payment_which_approval_is_void(acme):
    eva = acme.connect(acme.owner.issue_token("eva", role="owner").token)
    due = datetime.now(UTC).replace(microsecond=250_000) + timedelta(days=1)  # Spelt in two ways.
    acme.agent.propose(invoice("later", "120", execute_at=due))
    signed = acme.approver.approve(acme.approver.review_payment("later").statement, **acme.signer)
    assert [each.voided for each in signed.approvals] == [False]

    eva.set_payee("nord", name="Nord", destinations={"sandbox": "NL91"}, if_match=None)

    changed, created = acme.owner.history("payee:nord")
    assert (changed.actor, created.actor, created.before) == ("owner:eva", "owner:owner", None)
    assert (changed.before, changed.after["destinations"]) == (created.after, {"sandbox": "NL91"})
    eventually(lambda: [each.voided for each in acme.owner.get("later").approvals] == [True])


def test_an_owner_manages_access(acme):
    owner = acme.owner
    issued = owner.issue_token("deploy", role="owner")
    assert issued.token not in repr(issued)
    assert acme.connect(issued.token).whoami().timezone == "Asia/Tokyo"
    owner.revoke_token("app")
    assert {each.id: each.works for each in owner.tokens()} == {
        "app": False,
        "deploy": True,
        "owner": True,
    }

    added = owner.add_agent_token("ops")
    rotated = owner.rotate_agent_key("ops", added.key_id)
    signing = owner.add_agent_signing_key("ops", DeviceKey.generate().public_key)
    assert acme.connect(rotated.token).whoami().agent == "ops"
    assert {key.id for key in owner.agent_keys("ops")} == {"first", added.key_id, signing.key_id}

    invitation = owner.invite_person("jonas", name="Jonas", role="approver")
    assert invitation.link not in repr(invitation)
    assert [person.name for person in owner.people()] == ["Jonas"]
    phone = DeviceKey.generate().public_key
    text = owner.review_approver("phone", public_key=phone, person="jonas").text
    endorsement = acme.signer["key"].signed("maria", text)
    details = {"name": "Jonas", "device": "phone", "public_key": phone, "person": "jonas"}
    owner.enrol_approver("phone", **details, endorsement=endorsement)
    owner.remove_person("jonas")
    assert {each.id: each.revoked for each in owner.approvers()} == {"maria": False, "phone": True}


def test_an_owner_caps_schedules_and_retires(acme):
    owner = acme.owner
    owner.set_account_caps([{"currency": "EUR", "daily": Decimal("12.5000")}])
    assert [each.daily.limit for each in owner.account_budgets()] == [Decimal("12.50")]

    terms = {"agent": "ops", "purpose": "Rent", "payees": ("nord",), "currency": "EUR"}
    terms |= {"per_run": Decimal(9), "schedule": {"cron": "0 9 31 * *", "timezone": "UTC"}}
    with pytest.raises(ValueError, match="needs a time zone"):
        owner.set_mandate("rent", **terms, valid_until=datetime.fromisoformat("2099-01-01"))
    rent = owner.set_mandate("rent", **terms, valid_until=datetime(2099, 1, 1, tzinfo=UTC))
    assert (rent.next_runs[0].day, rent.warnings[0].code) == (31, "skips_months")

    assert owner.retire_agent("ops").retired and owner.retire_payee("nord").retired
    assert owner.get_mandate("rent").status == "revoked"
    assert [*owner.agents(), *owner.payees()] == []
    listed = (*owner.agents(retired=True), *owner.payees(retired=True))
    assert [(each.id, each.retired) for each in listed] == [("ops", True), ("nord", True)]


@both
def test_a_stale_edit_does_not_allow_a_removed_payee_again(acme):
    read = acme.owner.get_policy("ops")
    assert not acme.owner.disallow_payee("ops", "nord").allowed
    read.policy["daily"] = Decimal(900)

    stale = code_of(acme.owner.set_policy, "ops", read.policy, if_match=read.etag)

    assert stale == "precondition_failed"
    assert acme.owner.get_policy("ops").policy["payees"] == []
    acme.owner.allow_payee("ops", "nord")
    assert acme.owner.set_policy("ops", read.policy, if_match=read.etag).policy["daily"] == "900.00"


@both
def test_an_edit_whose_answer_was_lost_is_a_success(acme, lose_answer):
    owner, etag = acme.owner, acme.owner.get_policy("ops").etag
    lose_answer()
    saved = owner.set_policy("ops", {**POLICY, "daily": Decimal(7), "risk": True}, if_match=etag)
    assert (saved, saved.policy["daily"]) == (owner.get_policy("ops"), "7.00")

    etag = owner.get_payee("nord").etag
    lose_answer()
    payee = owner.set_payee("nord", name="Nord AB", destinations={"sandbox": "DE89"}, if_match=etag)
    assert (payee, payee.name) == (owner.get_payee("nord"), "Nord AB")


def test_a_lost_answer_does_not_pass_off_anothers_edit_as_ones_own(acme, lose_answer):
    owner, etag = acme.owner, acme.owner.get_policy("ops").etag
    lose_answer(meanwhile=lambda: owner.disallow_payee("ops", "nord"))

    code = code_of(owner.set_policy, "ops", {**POLICY, "daily": "7"}, if_match=etag)

    assert (code, owner.get_policy("ops").policy["payees"]) == ("precondition_failed", [])


def test_an_edit_that_cannot_be_read_back_has_an_unknown_outcome(acme, tamper):
    etag, seen = acme.owner.get_policy("ops").etag, []

    def change(request, response):
        seen.append(request.method)
        if len(seen) == 1:
            raise httpx.ReadError("lost")
        return httpx.Response(500, request=request) if request.method == "GET" else response

    tamper(change)

    with pytest.raises(OutcomeUnknown):
        acme.owner.set_policy("ops", {**POLICY, "daily": "7"}, if_match=etag)
    assert seen == ["PUT", "PUT", "GET"]


def test_adding_a_payee_again_replaces_nothing(acme):
    add = acme.owner.add_payee

    assert add("nord", name="Nord", destinations={"sandbox": "DE89"}).id == "nord"
    other = code_of(add, "nord", name="Nord", destinations={"sandbox": "MT84"})

    assert other == "precondition_failed"
    assert acme.owner.get_payee("nord").destinations == {"sandbox": "DE89"}


@both
def test_an_approver_reviews_and_signs(stack, acme, lose_answer):
    approver = acme.approver
    acme.agent.propose(invoice("yes", "120.00"))
    acme.agent.propose(invoice("no", "130.00"))
    assert [each.intent_id for each in approver.waiting_payments()] == ["no", "yes"]
    yes, no = approver.review_payment("yes"), approver.review_payment("no")
    assert (yes.request.payee_name, yes.statement.destination) == ("Nord", "DE89")

    lose_answer()
    approver.approve(yes.statement.text, **acme.signer)
    assert approver.approve(yes.statement, **acme.signer).approvals[0].approver == "maria"
    rejected = approver.reject(no.statement, **acme.signer, note="Too much.")

    assert (rejected.reason, rejected.rejection_note) == ("rejected", "Too much.")
    assert code_of(approver.approve, no.statement, **acme.signer) == "not_awaiting_approval"
    assert acme.agent.wait("yes").status == "settled"
    assert paid(stack, acme) == [("yes", "DE89")]
    assert [each.name for each in approver.get_approval("yes").answers] == ["Maria"]
    assert "yes" in [each.intent_id for each in acme.owner.payments(approver="maria")]


def test_a_destination_that_changed_after_the_review_is_not_approved(stack, acme):
    approver = acme.approver
    acme.agent.propose(invoice("inv", "120.00"))
    shown = approver.review_payment("inv").statement
    acme.owner.set_payee("nord", name="Nord", destinations={"sandbox": "MT84"}, if_match=None)

    assert code_of(approver.approve, shown, **acme.signer) == "wrong_statement"
    assert paid(stack, acme) == []

    assert [each.id for each in approver.payee_changes()] == ["nord"]
    review = approver.review_payee_change("nord")
    assert (review.statement.old, review.change.changes[0].new) == ({"sandbox": "DE89"}, "MT84")
    assert approver.approve_payee_change(review.statement, **acme.signer).unsigned_changes == ()
    with pytest.raises(TypeError, match="a review's statement"):
        approver.approve(review.statement, **acme.signer)


def test_an_approver_answers_requests_for_payees(acme):
    approver = acme.approver
    acme.agent.request_payee("sud", name="Sud", destinations={"sandbox": "FR14"})
    acme.agent.request_payee("n0rd", name="N0rd", destinations={"sandbox": "MT84"})
    sud, fake = map(approver.review_payee_request, ("sud", "n0rd"))
    assert [each.payee for each in fake.request.briefing.lookalikes] == ["nord"]

    assert approver.approve_payee_request(sud.statement, **acme.signer).status == "approved"
    assert approver.reject_payee_request(fake.statement, **acme.signer).status == "rejected"

    assert acme.owner.get_policy("ops").policy["payees"] == ["nord", "sud"]
