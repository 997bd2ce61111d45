"""A policy as an owner writes it."""

from typing import Annotated, Any, Final, Literal, Self

import msgspec
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from paylatch_schemas.documents import loosening
from paylatch_schemas.documents.fields import (
    Amount,
    Currency,
    Document,
    Id,
    Line,
    Seconds,
    Threshold,
    Time,
    exact_threshold,
    wrong_field,
)
from paylatch_schemas.documents.policy_fields import (
    Part,
    PolicyField,
    stored_fields,
    written_fields,
)
from paylatch_schemas.origins import spell_origin, spell_recipient
from paylatch_schemas.policy import (
    MAX_APPROVALS,
    MAX_RATE,
    Budget,
    Hours,
    Policy,
    Rate,
    Refunds,
    Risk,
)
from paylatch_schemas.times import format_minute, parse_minute, parse_time

MOST_ORIGINS: Final = 500
MOST_BUDGETS: Final = 10

TimeOfDay = Annotated[
    str,
    Field(json_schema_extra={"pattern": "^[0-9]{1,2}:[0-5][0-9]$"}),
    AfterValidator(lambda text: format_minute(parse_minute(text))),
]
Origin = Annotated[str, Field(json_schema_extra={"format": "uri"}), AfterValidator(spell_origin)]


class HoursDocument(Document):
    """In the account's time zone. `from` counts and `to` does not; they may span midnight."""

    start: TimeOfDay = Field(alias="from")
    to: TimeOfDay

    @model_validator(mode="after")
    def _is_not_ambiguous(self) -> Self:
        if self.start in (self.to, "24:00"):
            raise wrong_field(
                "from", "must be before 24:00 and differ from `to`; for any time, leave `hours` out"
            )
        return self


class RateDocument(Document):
    count: int = Field(ge=1, le=MAX_RATE)
    per_s: Seconds


class RiskDocument(Document):
    review_at: int = Field(40, ge=1, le=1000, description="From this score, a person must sign.")
    deny_at: int = Field(80, ge=1, le=1000, description="From this score, it is denied.")
    high_risk_categories: list[Line] = Field(["crypto", "gambling", "gift-cards", "money-transfer"])

    @model_validator(mode="after")
    def _reviews_before_it_denies(self) -> Self:
        if self.review_at > self.deny_at:
            raise wrong_field("review_at", f"must not be above deny_at, which is {self.deny_at}")
        return self


class RefundsDocument(Document):
    approval_above: Threshold | None = Field(None, description="Larger refunds need a signature.")


class PinnedOriginDocument(Document):
    origin: Origin
    recipient: Annotated[str, AfterValidator(spell_recipient)] = Field(
        description="The only address that may be paid there."
    )


class BudgetDocument(Document):
    currency: Currency
    per_payment: Amount
    daily: Amount | None = None
    monthly: Amount | None = None
    approval_above: Threshold | None = None
    new_payee_cap: Threshold | None = Field(
        None, description="Zero unless set, if the policy has a `new_payee_cap` of its own."
    )


def _origin_or_pinned(value: object) -> str | PinnedOriginDocument:
    """Left to pydantic, a mistake would be reported once for each of the two forms."""
    if isinstance(value, str):
        return spell_origin(value)
    if isinstance(value, dict) and value.keys() == {"origin"} and isinstance(value["origin"], str):
        return spell_origin(value["origin"])
    return PinnedOriginDocument.model_validate(value)


def _payees_or_origins(schema: dict[str, Any]) -> None:
    schema["required"].remove("payees")
    schema["if"] = {"properties": {"origins": {"type": "array", "minItems": 1}}}
    schema["if"]["required"] = ["origins"]
    schema["else"] = {"required": ["payees"]}


class PolicyDocument(Document):
    """The box that one agent may spend in. An amount equal to a cap passes."""

    model_config = ConfigDict(json_schema_extra=_payees_or_origins)

    # fmt: off
    currency: Annotated[Currency, PolicyField(
        "text", "Currency", section="amounts", loosens=loosening.any_change,
    )]
    per_payment: Annotated[Amount, PolicyField(
        "amount", "Most in one payment", section="amounts", loosens=loosening.higher,
    )]
    daily: Annotated[Amount | None, PolicyField(
        "amount", "Most in a day", section="amounts", loosens=loosening.higher,
    )] = None
    monthly: Annotated[Amount | None, PolicyField(
        "amount", "Most in a month", section="amounts", loosens=loosening.higher,
    )] = None
    payees: Annotated[list[Id], PolicyField(
        "payees", "Who it may pay", section="payees", loosens=loosening.more_names,
    )]
    may_request_payees: Annotated[bool, PolicyField(
        "flag", "May ask for new payees", "A person signs each one.",
        section="payees", loosens=loosening.switched_on,
    )] = Field(False, description="The agent may ask for a payee, which a person must sign.")
    origins: Annotated[
        list[Annotated[Origin | PinnedOriginDocument, BeforeValidator(_origin_or_pinned)]] | None,
        PolicyField(
            "origins", "Where it may buy",
            "One origin on each line. To pin who is paid there, add a space and the address.",
            example="https://api.example.com",
            section="payees", loosens=loosening.more_origins,
        ),
    ] = Field(None, max_length=MOST_ORIGINS, description="Sellers that it may pay over HTTP 402.")
    other_currencies: Annotated[list[BudgetDocument] | None, PolicyField(
        "budgets", "Other currencies", "Each has caps of its own. Nothing is converted.",
        section="amounts", loosens=loosening.wider_budgets, record=Budget,
        parts={"currency": Part("text", "Currency"),
               "per_payment": Part("amount", "Most in one payment"),
               "daily": Part("amount", "Most in a day"),
               "monthly": Part("amount", "Most in a month"),
               "approval_above": Part("amount", "A person signs above"),
               "new_payee_cap": Part("amount", "A person signs a first payment above")},
    )] = Field(None, max_length=MOST_BUDGETS, description="Each has caps of its own.")
    categories: Annotated[list[Line] | None, PolicyField(
        "allow_list", "Allowed categories", section="categories", loosens=loosening.more_categories,
    )] = Field(None, description="The payee must be in one of these.")
    blocked_categories: Annotated[list[Line] | None, PolicyField(
        "list", "Blocked categories", section="categories", loosens=loosening.fewer_categories,
    )] = None
    hours: Annotated[HoursDocument | None, PolicyField(
        "group", "Hours of the day", section="timing", loosens=loosening.more_minutes, record=Hours,
        parts={"from": Part("time_of_day", "Each day from", example="09:00"),
               "to": Part("time_of_day", "Each day until", example="18:00")},
    )] = None
    rate: Annotated[RateDocument | None, PolicyField(
        "group", "Number of payments", section="timing", loosens=loosening.faster, record=Rate,
        parts={"count": Part("number", "At most this many payments"),
               "per_s": Part("seconds", "Payments are counted over")},
    )] = Field(None, description="At most `count` payments in `per_s`.")
    valid_from: Annotated[Time | None, PolicyField(
        "time", "May pay from", example="2027-01-31 09:00",
        section="timing", loosens=loosening.earlier,
    )] = None
    valid_until: Annotated[Time | None, PolicyField(
        "time", "May pay until", "A date alone means the start of that day.",
        section="timing", loosens=loosening.later,
    )] = None
    approval_above: Annotated[Threshold | None, PolicyField(
        "amount", "A person signs above", "0 asks every time. A signature never lifts a cap.",
        section="amounts", loosens=loosening.higher,
    )] = Field(None, description="Larger payments need a signature.")
    approvals_required: Annotated[int, PolicyField(
        "number", "People who must sign", section="signing", loosens=loosening.lower,
    )] = Field(1, ge=1, le=MAX_APPROVALS, description="Different people.")
    approval_ttl_s: Annotated[Seconds, PolicyField(
        "seconds", "Time to sign", "Then the payment is cancelled.",
        section="signing", loosens=loosening.higher,
    )] = 86_400
    split_window_s: Annotated[Seconds | None, PolicyField(
        "seconds", "Payments to one payee add up over",
        "So that splitting a payment does not avoid a signature.",
        section="signing", loosens=loosening.lower,
    )] = Field(
        None, description="Payments to one payee in this time add up toward `approval_above`."
    )
    min_confidence: Annotated[int | None, PolicyField(
        "percent", "A person signs if the agent is less sure than",
        "In percent, by the agent's own word.", section="signing", loosens=loosening.lower,
    )] = Field(None, ge=0, le=100, description="A whole percentage.")
    new_payee_cap: Annotated[Threshold | None, PolicyField(
        "amount", "A person signs a first payment above",
        "To a payee that the account has never paid.", section="signing", loosens=loosening.higher,
    )] = Field(None, description="A larger first payment needs a signature.")
    risk: Annotated[RiskDocument | None, PolicyField(
        "group", "Risk score",
        "Bursts of tiny payments, new or risky payees and unusual amounts add points.",
        switch="Score each payment for risk",
        section="risk", loosens=loosening.laxer_risk, record=Risk,
        parts={"review_at": Part("number", "A person signs from this score"),
               "deny_at": Part("number", "Denied from this score"),
               "high_risk_categories": Part("list", "Risky categories")},
    )] = Field(None, description="Off unless set. `true` takes the defaults.")
    refunds: Annotated[RefundsDocument | None, PolicyField(
        "group", "Refunds", switch="May refund customers",
        section="other", loosens=loosening.wider_refunds, record=Refunds,
        parts={"approval_above": Part("amount", "A person signs a refund above")},
    )] = Field(None, description="No refunds unless this is set.")
    require_run: Annotated[bool, PolicyField(
        "flag", "Pays only under a mandate", section="other", loosens=loosening.switched_off,
    )] = Field(False, description="Pay only through a mandate's run.")
    require_task: Annotated[bool, PolicyField(
        "flag", "Pays only for a task that is still current",
        section="other", loosens=loosening.switched_off,
    )] = Field(False, description="Pay only through the context gate.")
    cosmetic_fields: Annotated[list[Line] | None, PolicyField(
        "allow_list", "Changes that a task may ignore",
        section="other", loosens=loosening.more_names,
    )] = Field(None, description="All that a task may call cosmetic. Unless set, anything.")
    recovery: Annotated[Literal["auto", "manual"], PolicyField(
        "choice", "After an unknown outcome",
        choices={"auto": "Send again once that is safe", "manual": "Leave it to a person"},
        section="other", loosens=lambda old, new: new == "auto",
    )] = Field(
        "auto", description="Under `manual`, nothing is sent again after an unknown outcome."
    )
    auto_pause: Annotated[RateDocument | None, PolicyField(
        "group", "Pauses by itself", section="risk", loosens=loosening.slower_to_pause, record=Rate,
        parts={"count": Part("number", "Pause after this many denials"),
               "per_s": Part("seconds", "Denials are counted over")},
    )] = Field(None, description="After `count` denials in `per_s`, the watch pauses the agent.")
    # fmt: on

    @field_validator("risk", mode="before", json_schema_input_type=RiskDocument | bool | None)
    @classmethod
    def _on_or_off(cls, risk: Any) -> Any:
        return ({} if risk else None) if isinstance(risk, bool) else risk

    @field_validator("refunds")
    @classmethod
    def _in_the_policys_currency(
        cls, refunds: RefundsDocument | None, info: ValidationInfo
    ) -> RefundsDocument | None:
        if refunds is None or refunds.approval_above is None:
            return refunds
        try:
            return RefundsDocument(approval_above=exact_threshold(refunds.approval_above, info))
        except ValueError as error:
            raise wrong_field("approval_above", str(error)) from None

    @model_validator(mode="before")
    @classmethod
    def _a_buyer_needs_no_payees(cls, data: Any) -> Any:
        return {"payees": [], **data} if isinstance(data, dict) and data.get("origins") else data

    @model_validator(mode="after")
    def _has_each_currency_once(self) -> Self:
        currencies = [self.currency, *(each.currency for each in self.other_currencies or ())]
        if len(set(currencies)) < len(currencies):
            raise wrong_field("other_currencies", "give each currency once, and not the policy's")
        return self

    @model_validator(mode="after")
    def _begins_before_it_ends(self) -> Self:
        starts, ends = self.valid_from, self.valid_until
        if starts and ends and parse_time(starts) >= parse_time(ends):
            raise wrong_field("valid_until", "must be later than valid_from")
        return self

    @model_validator(mode="after")
    def _splits_have_a_threshold(self) -> Self:
        thresholds = (each.approval_above for each in (self, *(self.other_currencies or ())))
        if self.split_window_s is not None and all(each is None for each in thresholds):
            raise wrong_field("split_window_s", "does nothing without approval_above; set both")
        return self

    def to_policy(self) -> Policy:
        return Policy(**stored_fields(POLICY_FIELDS, self.model_dump(), self.currency))

    @classmethod
    def of(cls, policy: Policy) -> Self:
        stored = msgspec.to_builtins(policy)
        return cls.model_validate(written_fields(POLICY_FIELDS, stored, policy.currency))


def _declaration_of(name: str) -> PolicyField:
    for each in PolicyDocument.model_fields[name].metadata:
        if isinstance(each, PolicyField):
            return each
    raise TypeError(f"the policy's field {name!r} needs a `PolicyField` in its annotation")


POLICY_FIELDS: Final = {name: _declaration_of(name) for name in PolicyDocument.model_fields}
