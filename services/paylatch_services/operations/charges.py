"""Customers' payments that an agent may refund."""

from pydantic import BaseModel, Field

from paylatch_schemas.commands import RegisterCharge
from paylatch_schemas.documents.fields import Amount, Currency, Document, Id, Line
from paylatch_schemas.money import format_amount, parse_amount
from paylatch_services.operations.backend import Backend, Principal
from paylatch_services.operations.rails import sharing
from paylatch_streams.core.account import Account
from paylatch_streams.core.payments.refunds import awaits_operator, refunded_minor
from paylatch_streams.core.payments.state import Charge
from paylatch_streams.core.refusals import not_found


class ChargeDocument(Document):
    rail: Id
    provider_ref: Line
    currency: Currency
    amount: Amount

    def to_command(self, id: str, *, owned: bool) -> RegisterCharge:
        minor = parse_amount(self.amount, self.currency)
        return RegisterCharge(id, self.rail, self.provider_ref, minor, self.currency, owned)


class RegisteredCharge(BaseModel):
    id: str
    rail: str
    provider_ref: str
    currency: str
    amount: str
    awaits_operator: bool = Field(
        description="Its rail is shared, and it is refunded only once the operator assigns it."
    )

    @classmethod
    def of(cls, account: Account, charge: Charge) -> "RegisteredCharge":
        return RegisteredCharge(
            id=charge.id,
            rail=charge.rail,
            provider_ref=charge.provider_ref,
            currency=charge.currency,
            amount=format_amount(charge.amount_minor, charge.currency),
            awaits_operator=awaits_operator(account, charge),
        )


class ChargeView(RegisteredCharge):
    refunded: str = Field(description="Includes refunds that are still open.")

    @classmethod
    def of(cls, account: Account, charge: Charge) -> "ChargeView":
        refunded = format_amount(refunded_minor(account, charge.id), charge.currency)
        return cls(**dict(RegisteredCharge.of(account, charge)), refunded=refunded)


async def _register(backend: Backend, who: Principal, command: RegisterCharge) -> RegisteredCharge:
    await backend.command(who, command)
    return await backend.read(
        who, lambda account: RegisteredCharge.of(account, account.charges[command.charge])
    )


async def register(
    backend: Backend, who: Principal, id: str, body: ChargeDocument
) -> RegisteredCharge:
    backend.check_rail(body.rail, "rail")
    await backend.confirm(who)
    owned = await sharing.is_alone(backend, who.account, body.rail, body.provider_ref)
    return await _register(backend, who, body.to_command(id, owned=owned))


async def assign(
    backend: Backend, who: Principal, id: str, body: ChargeDocument
) -> RegisteredCharge:
    backend.check_rail(body.rail, "rail")
    await sharing.refuse_if_anothers(backend, who.account, body.rail, body.provider_ref)
    return await _register(backend, who, body.to_command(id, owned=True))


def find_charge(account: Account, id: str) -> Charge:
    if (charge := account.charges.get(id)) is None:
        raise not_found("charge", id)
    return charge
