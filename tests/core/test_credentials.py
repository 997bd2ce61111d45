"""Tokens of every role: how they begin and end, and what each may ask."""

from typing import get_args

import pytest

from paylatch_schemas import commands as c
from paylatch_schemas.books import StatementLine, WalletTransfer
from paylatch_schemas.contexts import Situation, TaskTerms
from paylatch_schemas.delegations import DelegationTerms
from paylatch_schemas.mandates import MandateTerms, Once
from paylatch_schemas.passkeys import Passkey
from paylatch_schemas.rail_limits import NO_LIMITS
from paylatch_schemas.record import any_kind_of
from paylatch_schemas.settling import Answer, Evidence, Wallet
from paylatch_schemas.webhooks import WebhookTerms
from tests.core.harness import (
    ANNA,
    FUNDING,
    OPERATOR,
    OWNER,
    PROVIDER,
    SETTLER,
    WATCH,
    Device,
    Ledger,
    bearer,
    digest,
    policy,
    refusal,
)

WALLET = Wallet("main", 1, "0xa", "0xb")
NARROW_ROLES = ("reporter", "approver", "auditor", "monitor")

# For each credential, who creates it and with what command, given a token's digest.
CREATIONS = {
    "owner": (OPERATOR, lambda token: c.OpenAccount("UTC", FUNDING, token)),
    "bot/first": (OWNER, lambda token: c.CreateAgent("bot", policy(), token)),
    "ops/second": (OWNER, lambda token: c.IssueAgentKey("ops", "second", token)),
    "maria": (OWNER, lambda token: c.IssueToken("maria", "owner", token)),
    **{
        role: (OWNER, lambda token, role=role: c.IssueToken(role, role, token))
        for role in NARROW_ROLES
    },
}


@pytest.fixture(params=CREATIONS)
def credential(request):
    return request.param


@pytest.fixture
def ledger(credential):
    """A ledger in which the credential has just been created, with the token "first"."""
    ledger = Ledger() if credential == "owner" else Ledger.ready()
    assert create(ledger, credential, "first") is None
    return ledger


def create(ledger, credential, token):
    caller, command = CREATIONS[credential]
    return refusal(ledger.send(command(digest(token)), caller))


def works(ledger, token):
    return ledger.send(c.NoteTokenUse(), bearer(token)).refused is None


def rotate(ledger, credential, token):
    ledger.do(c.RotateToken(credential, digest(token)), CREATIONS[credential][0])


def test_a_repeated_creation_gives_a_working_token(ledger, credential):
    assert create(ledger, credential, "second") is None

    assert works(ledger, "second")
    assert not works(ledger, "first")


def test_a_delayed_creation_does_not_spoil_the_token_that_was_received(ledger, credential):
    create(ledger, credential, "delayed")

    assert works(ledger, "first")
    assert not works(ledger, "delayed")


def test_a_creation_cannot_be_repeated_once_its_token_is_used(ledger, credential):
    assert works(ledger, "first")

    assert create(ledger, credential, "second") == "already_exists"
    assert not works(ledger, "second")


def test_the_very_same_creation_and_a_second_use_append_nothing(ledger, credential):
    assert works(ledger, "first")
    seq = ledger.seq

    assert create(ledger, credential, "first") is None
    assert works(ledger, "first")
    assert ledger.seq == seq


def test_rotation_ends_the_old_token(ledger, credential):
    rotate(ledger, credential, "second")

    assert not works(ledger, "first")
    assert works(ledger, "second")


def test_a_delayed_creation_cannot_bring_back_a_rotated_token(ledger, credential):
    rotate(ledger, credential, "second")

    assert create(ledger, credential, "first") == "already_exists"
    assert not works(ledger, "first")


@pytest.mark.parametrize("credential", [name for name in CREATIONS if name != "owner"])
def test_revocation_is_for_good(ledger, credential):
    ledger.do(c.RevokeCredential(credential))

    assert not ledger.do(c.RevokeCredential(credential)).appended
    assert refusal(ledger.send(c.RotateToken(credential, digest("second")))) == "revoked"
    assert create(ledger, credential, "first") in ("already_exists", "revoked")
    assert not works(ledger, "first")


def test_the_owner_cannot_be_revoked():
    assert refusal(Ledger.ready().send(c.RevokeCredential("owner"))) == "owner_token"


def test_a_command_that_changes_nothing_still_counts_as_a_use():
    ledger = Ledger.ready()
    ledger.propose("a")
    ledger.do(c.IssueAgentKey("ops", "second", digest("first")))

    assert not ledger.do(ledger.intent("a"), bearer("first")).appended
    assert create(ledger, "ops/second", "second") == "already_exists"


@pytest.mark.parametrize(
    "command",
    [
        c.IssueToken("books", "auditor", digest("owner")),
        c.CreateAgent("bot", policy(), digest("owner")),
        c.CreateAgent("ops", policy(), digest("owner")),
        c.IssueAgentKey("ops", "second", digest("owner")),
        c.RotateToken("ops/first", digest("owner")),
    ],
)
def test_a_token_belongs_to_one_credential(command):
    assert refusal(Ledger.ready().send(command)) == "token_in_use"


def test_a_creation_with_other_settings_is_no_repeat():
    ledger = Ledger.ready()
    ledger.do(c.IssueToken("books", "auditor", digest("first")))
    ledger.do(c.IssueAgentKey("ops", "kafka", public_key=Device("one").public_key))

    for other in (
        c.CreateAgent("ops", policy(daily="1"), digest("second")),
        c.IssueToken("books", "approver", digest("second")),
        c.IssueAgentKey("ops", "kafka", public_key=Device("two").public_key),
        c.IssueAgentKey("ops", "kafka", digest("second")),
    ):
        assert refusal(ledger.send(other)) == "already_exists"


def test_a_signing_key_can_be_added_again_but_has_no_token():
    ledger = Ledger.ready()
    add = c.IssueAgentKey("ops", "kafka", public_key=Device("one").public_key)

    assert [ledger.do(add).appended, ledger.do(add).appended] == [True, False]
    assert refusal(ledger.send(c.RotateToken("ops/kafka", digest("new")))) == "not_a_token"


def test_a_token_opens_only_its_own_account():
    ledger = Ledger.ready()
    ledger.open_account(account="other")

    for account in ("other", "missing"):
        reply = ledger.send(ledger.intent("a"), bearer("ops"), account=account)
        assert refusal(reply) == "invalid_token"


def test_each_command_is_open_to_its_roles_and_no_others():
    def refusal_of(command, role):
        ledger = Ledger.ready()
        for narrow in NARROW_ROLES:
            ledger.do(c.IssueToken(narrow, narrow, digest(narrow)))
        ledger.delegate("trip")
        ledger.set_policy(may_request_payees=True)
        if role == "delegate" and isinstance(command, c.ProposePayment):
            command = ledger.intent("a", delegation="trip")
        return refusal(ledger.send(command, callers[role]))

    tokens = {role: bearer(role) for role in ("owner", *NARROW_ROLES)} | {"agent": bearer("ops")}
    callers = tokens | {"delegate": bearer("trip")}
    callers |= {each.kind: each for each in (OPERATOR, SETTLER, PROVIDER, WATCH)}
    callers |= {kind: c.Caller(kind) for kind in ("ledger", "notary", "visitor")}
    sample, new = Ledger.ready(), digest("new")
    key = sample.pay("paid").order.key
    allowed = {
        c.OpenAccount("UTC", FUNDING, new): {"operator"},
        c.SetFunding(FUNDING): {"operator"},
        c.SuspendAccount(): {"operator"},
        c.UnsuspendAccount(): {"operator"},
        c.CloseAccount(): {"operator"},
        c.ReopenAccount(): {"operator"},
        c.SavePayee("nord", "Nord", ()): {"owner"},
        c.RetirePayee("nord"): {"owner"},
        c.RetireAgent("ops"): {"owner"},
        c.AllowPayee("ops", "sud"): {"owner"},
        c.DisallowPayee("ops", "nord"): {"owner"},
        c.CreateAgent("bot", policy(), new): {"owner"},
        c.SetPolicy("ops", policy()): {"owner"},
        c.PauseAgent("ops"): {"owner"},
        c.ResumeAgent("ops"): {"owner"},
        c.AutoPauseAgent("ops", 1): {"watch"},
        c.PauseAccount(): {"owner"},
        c.ResumeAccount(): {"owner"},
        c.SetAccountCaps(()): {"owner"},
        c.SetRiskLevel("agent", "ops", "high"): {"owner", "monitor"},
        c.IssueToken("books", "auditor", new): {"owner", "operator"},
        c.IssueToken("maria", "owner", new): {"owner"},
        c.IssueToken("app", "approver", new): {"owner"},
        c.IssueAgentKey("ops", "second", new): {"owner"},
        c.RotateToken("owner", new): {"owner", "operator"},
        c.RevokeCredential("ops/first"): {"owner", "operator"},
        c.NoteTokenUse(): set(tokens),
        sample.enrolment(ANNA): {"owner", "operator"},
        c.RevokeApprover("anna"): {"owner"},
        c.EnrolPasskey("passkey-1"): {"owner", "operator"},
        c.InvitePerson("maria", "Maria", "owner", "en", new): {"owner", "operator"},
        c.RemovePerson("maria"): {"owner"},
        c.AcceptInvitation(new, new): {"visitor"},
        c.SignIn(ANNA.sign("")): {"visitor"},
        c.SignOut(new): {"owner", "approver", "auditor"},
        c.EndSession("session-1"): {"owner", "approver", "auditor"},
        c.AddPasskey("phone", "", Passkey("", "", "")): {"owner", "approver", "auditor"},
        c.RegisterCharge("order-7", "bank", "ch_1", 100, "EUR"): {"owner", "reporter", "operator"},
        c.NoteSharedRails(("bank",)): {"operator"},
        c.SignPayeeChange("nord", ANNA.sign("")): {"owner", "approver"},
        c.AssignCase("case-1", "anna"): {"owner"},
        c.CloseCase("case-1", ANNA.sign("")): {"owner"},
        c.SetWebhook("hook", WebhookTerms(("runs",), "nonce")): {"owner"},
        c.RemoveWebhook("hook"): {"owner"},
        c.ReconcileLine(StatementLine("debit", 100, "EUR", "2026-03-10")): {"owner"},
        c.FlagMissing("a"): {"owner", "operator"},
        c.WatchWallet("main", WALLET): {"operator"},
        c.ReconcileTransfer("main", WALLET, WalletTransfer("0x1:0", "0x2", 1, "USDC", 1)): {
            "operator"
        },
        c.NoteWalletRead("main", WALLET, 1, 0, 60): {"operator"},
        c.NoteStatement("main", "2026-03-01", "2026-03-09"): {"owner"},
        c.NotePeriod("main", "2026-03-01", "2026-03-09"): {"owner"},
        c.LockPeriod("2026-03-01"): {"owner"},
        c.ReopenCase("case-1"): {"owner"},
        c.KeepLayout("main", ""): {"owner"},
        c.NoteRailLimits("bank", NO_LIMITS): {"operator"},
        c.ReportResponse("p1", 200): {"operator"},
        c.MarkRestored("restore-1"): {"operator", "notary", "ledger"},
        c.IssueReceipt("paid"): {"owner", "auditor"},
        c.ReleaseSends(): {"operator"},
        c.EraseText((new,)): {"owner", "operator"},
        c.SetMandate("coffee", MandateTerms("ops", ("nord",), "EUR", 600, 2, Once(1))): {"owner"},
        c.SuspendMandate("coffee"): {"owner"},
        c.ResumeMandate("coffee"): {"owner"},
        c.RevokeMandate("coffee"): {"owner"},
        c.ConfirmRun("run-1"): {"owner"},
        c.SkipRun("run-1"): {"owner"},
        c.PlanSkip("coffee", 1): {"owner"},
        c.UndoSkip("coffee", 1): {"owner"},
        c.ReportSignal("report-1", "stock", "in"): {"owner", "reporter"},
        c.ReportContext("desk", Situation.of("key", {})): {"owner", "reporter"},
        c.StartTask("task", TaskTerms("ops", "desk")): {"agent"},
        c.WithdrawTask("task"): {"owner", "agent"},
        c.DeliverResult("task"): {"agent"},
        c.AnswerInboxItem("task", "accepted"): {"owner"},
        sample.intent("a"): {"agent", "delegate"},
        c.CancelPayment("a"): {"owner", "agent", "delegate"},
        c.CapturePayment("a", 1): {"owner", "agent", "delegate"},
        c.Delegate("sub", DelegationTerms("EUR", 1, 1), new): {"agent", "delegate"},
        c.RevokeDelegation("trip"): {"owner", "agent", "delegate"},
        c.RequestPayee("sud", "Sud", ()): {"agent"},
        c.AnswerPayeeRequest("sud", ANNA.sign("")): {"owner", "approver"},
        c.AnswerApproval("a", ANNA.sign("")): {"owner", "approver"},
        c.ReportEvidence(Evidence("callback", "bank", key, Answer("pending"))): {"rail"},
        c.ReportEvidence(Evidence("send", "bank", key, Answer("not_run"), 1)): {"settler"},
        c.ReportEvidence(Evidence("timer", "bank", key, Answer("no_answer"), 1)): set(),
    }

    assert set(map(type, allowed)) == set(get_args(any_kind_of(c.AccountCommand)))
    for command, roles in allowed.items():
        admitted = {role for role in callers if refusal_of(command, role) != "forbidden"}
        assert admitted == roles, command
