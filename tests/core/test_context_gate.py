"""A result, or a payment, that comes after the user has moved on."""

import msgspec
import pytest

from paylatch_schemas import commands as c
from paylatch_schemas.attachment import Attachment
from paylatch_schemas.contexts import FieldChange, Ruling, Situation, TaskTerms
from paylatch_streams.core.tasks.ruling import describe
from tests.core.harness import DEDUPLICATING, MINUTE, OWNER, Ledger, bearer, refusal

AGENT = bearer("ops")
AT_DISPATCH = {"document": "trip.md", "request": "book a hotel", "scroll": "0", "tab": "map"}
DECLARED = {"cosmetic": ("scroll", "tooltip"), "invalidating": ("request", "cancelled")}


class Desk(Ledger):
    """A ledger with one user's context, in which task t1 has been started."""

    @classmethod
    def with_task(cls, **terms):
        desk = cls.ready(**terms)
        desk.fields = dict(AT_DISPATCH)
        desk.change()
        desk.do(desk.task("t1"), AGENT)
        return desk

    def change(self, key="key", **changes):
        """None removes a field."""
        self.fields = {k: v for k, v in (self.fields | changes).items() if v is not None}
        return self.do(c.ReportContext("maria", Situation.of(key, self.fields)))

    def task(self, task_id, agent="ops", context="maria", **declared):
        return c.StartTask(task_id, TaskTerms(agent, context, **DECLARED | declared))

    def deliver(self, task_id="t1", summary="Hotel Nord"):
        self.do(c.DeliverResult(task_id), AGENT, attachment=Attachment("salt", summary=summary))
        return self.account.tasks[task_id].ruling

    def answer(self, answer, task_id="t1"):
        return self.send(c.AnswerInboxItem(task_id, answer))

    def inbox(self):
        return [task_id for _, task_id in sorted(self.account.inbox.items())]

    def buy(self, intent_id="p1", amount="40", task="t1", agent="ops"):
        intent = self.intent(intent_id, amount, agent=agent)
        terms = msgspec.structs.replace(intent.terms, task=task)
        self.do(msgspec.structs.replace(intent, terms=terms), bearer(agent))
        return self.status(intent_id)


@pytest.fixture
def desk():
    return Desk.with_task()


OVERTAKERS = {
    "changed": lambda desk: desk.change(request="book a train"),
    "vanished": lambda desk: desk.change(request=None),
    "withdrawn by the owner": lambda desk: desk.do(c.WithdrawTask("t1")),
    "withdrawn by the agent": lambda desk: desk.do(c.WithdrawTask("t1"), AGENT),
    "superseded": lambda desk: desk.do(desk.task("t2", supersedes="t1"), AGENT),
}
each_overtaker = pytest.mark.parametrize("overtake", OVERTAKERS.values(), ids=OVERTAKERS)


# Dispatch


def test_the_snapshot_is_hashed_and_a_repeat_keeps_it(desk):
    desk.do(desk.task("same"), AGENT)
    desk.change(document="tax.md")
    desk.do(desk.task("later"), AGENT)

    assert not desk.do(desk.task("t1"), AGENT).appended
    first, same, later = (desk.account.tasks[t].snapshot_hash for t in ("t1", "same", "later"))
    assert first == same != later
    assert (desk.deliver("t1").delivery, desk.deliver("later").delivery) == ("advisory", "apply")


@pytest.mark.parametrize(
    ("task_id", "terms", "code"),
    [
        ("t1", {"cosmetic": ("document",)}, "already_exists"),
        ("t2", {"context": "nobody"}, "not_found"),
        ("t2", {"supersedes": "t2"}, "not_found"),
        ("t2", {"agent": "other"}, "forbidden"),
    ],
)
def test_a_task_that_cannot_start_changes_nothing(desk, task_id, terms, code):
    seq = desk.seq
    assert refusal(desk.send(desk.task(task_id, **terms), AGENT)) == code
    assert desk.seq == seq


def test_a_field_cannot_be_both_cosmetic_and_invalidating(desk):
    assert desk.send(desk.task("t2", cosmetic=("request",)), AGENT).refused.field == "cosmetic"


def test_a_late_report_cannot_bring_back_an_earlier_situation(desk):
    seen = desk.seq
    desk.change(request=None)
    late = c.ReportContext("maria", Situation.of("key", AT_DISPATCH))

    assert refusal(desk.send(late, seen_seq=seen)) == "changed_meanwhile"
    assert desk.deliver().delivery == "discard"


# Delivery


@pytest.mark.parametrize(
    ("name", "value", "delivery", "change", "weight"),
    [
        ("scroll", "120", "apply", "changed", "cosmetic"),
        ("scroll", None, "apply", "removed", "cosmetic"),
        ("tooltip", "Save", "apply", "added", "cosmetic"),
        ("document", "tax.md", "advisory", "changed", "other"),
        ("document", None, "advisory", "removed", "other"),
        ("dialog", "", "advisory", "added", "other"),
        ("request", "Book a hotel", "discard", "changed", "invalidating"),
        ("request", "", "discard", "changed", "invalidating"),
        ("request", None, "discard", "removed", "invalidating"),
        ("cancelled", "yes", "discard", "added", "invalidating"),
    ],
)
def test_the_verdict_lists_what_changed(desk, name, value, delivery, change, weight):
    desk.change(**{name: value})

    assert desk.deliver() == Ruling(delivery, (FieldChange(name, change, weight),))
    assert desk.inbox() == ([] if delivery == "apply" else ["t1"])


def test_the_gravest_change_decides(desk):
    desk.do(desk.task("t2"), AGENT)
    desk.change(scroll="9", document="tax.md")
    assert describe(desk.deliver()) == "Changed: document."

    desk.change(request=None)
    ruling = desk.deliver("t2")
    assert (ruling.delivery, describe(ruling)) == ("discard", "Changed: request.")
    assert [change.name for change in ruling.changes] == ["document", "request", "scroll"]


def test_there_and_back_is_no_change_and_nor_is_another_users(desk):
    desk.change(request=None, document="tax.md")
    desk.change(**AT_DISPATCH)
    desk.do(c.ReportContext("jonas", Situation.of("key", {})))

    assert desk.deliver() == Ruling("apply")


def test_values_that_cannot_be_compared_are_a_doubt_and_are_called_so(desk):
    desk.change(key="another key", tab=None)

    ruling = desk.deliver()
    assert ruling.delivery == "advisory"
    assert describe(ruling) == "Changed: tab. Could not be compared: document, request."


def test_a_vanished_field_needs_no_key_to_be_noticed(desk):
    desk.change(key="another key", request=None)

    assert desk.deliver().delivery == "discard"


@each_overtaker
def test_an_overtaken_result_says_by_what_and_can_only_be_dismissed(desk, overtake):
    overtake(desk)

    ruling = desk.deliver()
    assert (ruling.delivery, desk.inbox()) == ("discard", ["t1"])
    assert any(cause in describe(ruling) for cause in ("request", "withdrawn", "t2"))
    assert refusal(desk.answer("accepted")) == "discarded"
    assert (refusal(desk.answer("dismissed")), desk.inbox()) == (None, [])


def test_a_second_task_overwrites_nothing(desk):
    desk.do(desk.task("t2"), AGENT)

    assert desk.deliver("t2", "A train") == desk.deliver("t1", "A hotel") == Ruling("apply")
    assert len({desk.account.tasks[t].summary_attachment for t in ("t1", "t2")}) == 2


def test_a_repeat_gets_the_first_verdict_and_summary(desk):
    desk.change(document="tax.md")
    first = desk.deliver(), desk.account.tasks["t1"].summary_attachment
    desk.change(**AT_DISPATCH)

    assert (desk.deliver(summary="Other"), desk.account.tasks["t1"].summary_attachment) == first
    assert desk.inbox() == ["t1"]


# The inbox


@pytest.mark.parametrize(
    ("answer", "other"), [("accepted", "dismissed"), ("dismissed", "accepted")]
)
def test_an_advisory_result_waits_until_it_is_answered_once(desk, answer, other):
    assert refusal(desk.answer(answer)) == "not_found"
    desk.change(document="tax.md")
    desk.deliver()
    desk.advance(100_000 * MINUTE)
    desk.rebuild()
    assert desk.inbox() == ["t1"]

    assert [desk.answer(answer).appended for _ in range(2)] == [True, False]
    assert refusal(desk.answer(other)) == "already_answered"
    assert (desk.inbox(), desk.account.tasks["t1"].inbox) == ([], answer)


def test_a_result_overtaken_while_it_waits_cannot_be_accepted_and_says_why(desk):
    desk.change(document="tax.md")
    desk.deliver()
    desk.change(request=None)

    assert "Changed: request." in desk.answer("accepted").refused.detail
    assert desk.inbox() == ["t1"]


# Payments


def test_at_the_decision_a_payment_follows_the_verdict(desk):
    desk.change(scroll="120")
    assert desk.buy("p1") == "authorized"
    desk.work("send", "succeeded")
    desk.change(document="tax.md")
    assert desk.buy("p2", "41") == "awaiting_approval: context_changed"
    desk.change(request=None)
    assert desk.buy("p3", "42") == "denied: stale_context"
    assert (desk.status("p1"), desk.sent()) == ("settled", [])


@each_overtaker
@pytest.mark.parametrize("changes", [{}, {"document": "tax.md"}], ids=["authorized", "waiting"])
def test_an_unsent_payment_is_cancelled_when_its_task_is_overtaken(desk, overtake, changes):
    desk.change(**changes)
    desk.buy()
    overtake(desk)

    assert desk.status("p1") == "cancelled: stale_context"
    assert (desk.sent(), desk.used()) == ([], ("0.00", "0.00"))


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ({"scroll": "9"}, "processing"),
        ({"document": "tax.md"}, "awaiting_approval: context_changed"),
        ({"request": None}, "cancelled: stale_context"),
    ],
)
def test_the_send_checks_for_itself_even_if_no_review_came_first(desk, changes, status):
    desk.buy()
    desk.shard.fire_timers = lambda now_ms: None
    desk.shard.next_wake_ms = lambda: None
    desk.change(**changes)
    assert desk.status("p1") == "authorized"

    assert desk.sent() == (["p1"] if status == "processing" else [])
    assert desk.status("p1") == status


@pytest.mark.parametrize("first", [{"document": "tax.md"}, {"document": None}])
@pytest.mark.parametrize(
    ("then", "sent"),
    [
        ({}, ["p1"]),
        ({"scroll": "9"}, ["p1"]),
        ({"scroll": None}, ["p1"]),
        ({"document": "will.md"}, []),
        ({"tab": None}, []),
        ({"dialog": "open"}, []),
    ],
)
def test_a_signature_covers_later_changes_only_if_they_are_cosmetic(desk, first, then, sent):
    desk.change(**first)
    desk.buy()
    assert refusal(desk.sign("p1")) is None
    desk.change(**then)
    desk.restart()

    assert desk.sent() == sent
    assert desk.status("p1") == ("processing" if sent else "awaiting_approval: context_changed")


def test_a_removal_is_not_forgotten_among_many(desk):
    desk.change(document="tax.md")
    desk.buy()
    desk.sign("p1")
    crowd = {f"z{n}": "x" for n in range(300)}
    desk.shard.fire_timers = lambda now_ms: None
    desk.shard.next_wake_ms = lambda: None
    desk.change(tab=None, **crowd)
    desk.change(**dict.fromkeys(crowd))

    assert len(desk.account.contexts["maria"].removed_seqs) <= 200
    assert desk.sent() == []


def test_a_signature_for_the_amount_does_not_cover_a_change_of_context():
    desk = Desk.with_task(approval_above="10")
    desk.buy()
    desk.sign("p1")
    desk.change(document="tax.md")

    assert desk.sent() == []
    desk.sign("p1")
    assert desk.sent() == ["p1"]


def test_accepting_a_result_signs_nothing_and_dismissing_it_cancels(desk):
    desk.do(desk.task("t2"), AGENT)
    desk.change(document="tax.md")
    for task, amount, answer in (("t1", "40", "accepted"), ("t2", "41", "dismissed")):
        desk.deliver(task)
        desk.buy(answer, amount, task)
        desk.answer(answer, task)

    assert desk.status("accepted") == "awaiting_approval: context_changed"
    assert desk.status("dismissed") == "cancelled: stale_context"


def test_a_discarded_result_pays_nothing_after_the_context_changes_back(desk):
    desk.change(request=None)
    desk.deliver()
    desk.change(**AT_DISPATCH)

    assert desk.buy() == "denied: stale_context"
    assert refusal(desk.answer("accepted")) == "discarded"


def test_a_payment_that_may_have_moved_is_neither_resent_nor_cancelled():
    desk = Desk.with_task(rail=DEDUPLICATING)
    desk.buy()
    desk.next_job()
    desk.change(request=None)

    for _ in range(3):
        desk.work("inquire", "not_found")
    assert desk.status("p1") == "unknown"


# What the agent cannot do


def test_an_agent_can_neither_edit_the_context_nor_answer_the_inbox(desk):
    desk.change(document="tax.md")
    desk.deliver()
    report = c.ReportContext("maria", Situation.of("key", AT_DISPATCH))

    for command in (report, c.AnswerInboxItem("t1", "accepted")):
        assert refusal(desk.send(command, AGENT)) == "forbidden"
    assert refusal(desk.send(c.DeliverResult("t1"), OWNER)) == "forbidden"


def test_another_agents_task_is_of_no_use(desk):
    desk.add_agent("other")
    superseding = desk.task("t2", "other", supersedes="t1")

    for command in (c.DeliverResult("t1"), c.WithdrawTask("t1"), superseding):
        assert refusal(desk.send(command, bearer("other"))) == "not_found"
    assert desk.buy(agent="other") == "denied: stale_context"


def test_a_policy_can_require_a_task_also_of_what_is_unsent(desk):
    assert desk.buy("before", task=None) == "authorized"
    desk.set_policy(require_task=True)

    assert desk.status("before") == "cancelled: stale_context"
    assert desk.buy("none", task=None) == desk.buy("absent", task="t9") == "denied: stale_context"
    assert desk.buy() == "authorized"


@pytest.mark.parametrize(
    ("allowed", "delivery", "sent"),
    [(("scroll",), "apply", ["p1"]), (("tooltip",), "advisory", []), ((), "advisory", [])],
)
def test_todays_policy_limits_what_is_cosmetic(desk, allowed, delivery, sent):
    desk.change(scroll="120")
    desk.buy()
    desk.set_policy(cosmetic_fields=allowed)

    assert (desk.deliver().delivery, desk.sent()) == (delivery, sent)


@pytest.mark.parametrize(
    ("change", "is_refused"),
    [({"document": "tax.md"}, True), ({"tab": None}, True), ({"scroll": "7"}, False)],
)
def test_a_result_is_accepted_only_by_someone_who_saw_what_matters(change, is_refused):
    desk = Desk.with_task()
    desk.change(document="budget.md")
    desk.deliver()
    seen_seq = desk.account.head.seq
    desk.change(**change)

    refused = desk.send(c.AnswerInboxItem("t1", "accepted"), seen_seq=seen_seq).refused

    assert (refused and refused.code) == ("changed_meanwhile" if is_refused else None)
    if is_refused:
        desk.do(c.AnswerInboxItem("t1", "dismissed"), seen_seq=seen_seq)
    assert desk.inbox() == []
