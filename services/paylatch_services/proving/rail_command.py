"""`paylatch rail`."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from paylatch.cli import output
from paylatch.cli.arguments import finite
from paylatch.cli.session import AsJson
from paylatch_common.errors import PaylatchError
from paylatch_schemas.money import DECIMALS, format_money, parse_amount
from paylatch_schemas.settling import Answer
from paylatch_services.proving.rail_check.probe import Probe, Terms, UsedKey
from paylatch_services.proving.rail_check.report import Report
from paylatch_services.proving.rail_check.survey import MOST_SENDS, MOST_SENDS_FOR_WAIT, survey
from paylatch_services.proving.rail_trial import Trial, TrialFailed, fresh_order
from paylatch_services.rails import RailSettings, load_rails
from paylatch_services.rails.http import HttpSettings
from paylatch_services.rails.x402.settings import X402Settings

app = typer.Typer()


def _seconds(help: str) -> object:
    return typer.Option(metavar="SECONDS", min=0, callback=finite, help=help)


@app.command()
def check(
    rails_file: Annotated[Path, typer.Argument(help="The rails file.")],
    rail: Annotated[str, typer.Argument(help="A rail in it, in a test environment.")],
    source: Annotated[str, typer.Option(help="The account that pays.")],
    destination: Annotated[str, typer.Option(help="The address that is paid.")],
    currency: Annotated[str, typer.Option(metavar="CODE", help="Such as EUR.")],
    amount: Annotated[
        str | None, typer.Option(help="Of each payment. Default: one minor unit.")
    ] = None,
    wait: Annotated[float, _seconds("Try a key again after this long.")] = 0,
    patience: Annotated[float, _seconds("How long a payment may take to end.")] = 30,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Pay without asking.")] = False,
    as_json: AsJson = False,
) -> None:
    """Send a few tiny real payments, to learn which guarantees a rail keeps.

    Exits 1 if it broke one that the file declares, or could not be checked.
    """
    settings = _settings_of(rail, rails_file)
    amount_minor, each = _money(amount, currency)
    if not isinstance(settings, HttpSettings):
        raise PaylatchError(f"{rail!r} is not an HTTP rail. Try `paylatch rail try`.")
    source, destination = _line("--source", source), _line("--destination", destination)
    sends = MOST_SENDS + (MOST_SENDS_FOR_WAIT if wait else 0)
    output.remark(
        f"This sends up to {sends} real payments of {each} (one of them a minor unit more), "
        f"at most {format_money(sends * amount_minor + 1, currency)} in all, "
        f"from {source} to {destination} through {settings.url}. "
        "No policy applies and no journal records them."
    )
    if not (yes or output.confirm("Is this a test environment, and may they be sent?")):
        raise PaylatchError("Nothing was sent.")

    probe = Probe(rail, settings, Terms(source, destination, amount_minor, currency), patience)
    try:
        report = asyncio.run(survey(probe, wait))
    except KeyboardInterrupt:
        keys = ", ".join(used.key for used in probe.keys)
        raise PaylatchError(f"Stopped. Money may have moved under these keys: {keys}.") from None
    if as_json:
        output.print_json(asdict(report))
    else:
        _print_report(report)
    if report.broken_declarations or not report.completed:
        raise typer.Exit(1)


@app.command("try")
def try_rail(
    rail: Annotated[str, typer.Argument(help="A rail of any kind, with sandbox credentials.")],
    rails_file: Annotated[Path, typer.Option("--rails", metavar="FILE", help="The rails file.")],
    source: Annotated[str, typer.Option(help="The funding source that pays.")],
    destination: Annotated[str, typer.Option(help="The address that is paid.")],
    currency: Annotated[str, typer.Option(metavar="CODE", help="Such as EUR.")],
    amount: Annotated[str, typer.Option(help="Of the payment.")] = "1",
    payee_name: Annotated[str, typer.Option(help="Where the rail needs it.")] = "Paylatch trial",
    refund: Annotated[bool, typer.Option(help="Refund it, where the rail has refunds.")] = True,
    patience: Annotated[float, _seconds("How long each order may take to end.")] = 60,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Pay without asking.")] = False,
) -> None:
    """Send one small real payment and refund it, to see that a rail's settings work.

    Exits 1 unless inquiries confirm both.
    """
    settings = _settings_of(rail, rails_file)
    amount_minor, money = _money(amount, currency)
    adapter = settings.open(rail)
    source = _line("--source", source, adapter.check_source)
    destination = _line("--destination", destination, adapter.check_destination)
    payee_name = _line("--payee-name", payee_name)
    refund = refund and settings.has_refunds
    output.remark(
        f"This sends one real payment of {money} from {source} to {destination} over the "
        f"{settings.kind} rail {rail!r}, and {'then refunds' if refund else 'does not refund'} it. "
        "No policy applies and no journal records it."
    )
    if not (yes or output.confirm("Is this a test environment, and may it be sent?")):
        raise PaylatchError("Nothing was sent.")

    trial = Trial(adapter, patience, _print_step)
    payment = fresh_order(amount_minor, currency, source, destination, payee_name)
    try:
        asyncio.run(trial.run(payment, refund=refund))
    except TrialFailed as error:
        raise PaylatchError(str(error)) from None
    except KeyboardInterrupt:
        keys = ", ".join(trial.keys) or "none"
        raise PaylatchError(f"Stopped. Money may have moved under these keys: {keys}.") from None
    output.say(f"The rail paid {money}{' and refunded it' if refund else ''}.", "bold")


def _settings_of(rail: str, rails_file: Path) -> RailSettings:
    try:
        rails = load_rails(rails_file)
    except ValueError as error:
        raise PaylatchError(str(error).replace("\n", " | ")) from None
    if rail not in rails:
        raise PaylatchError(f"{rails_file} has no rail {rail!r}. It has: {', '.join(rails)}.")
    if isinstance(rails[rail], X402Settings):
        raise PaylatchError(
            f"{rail!r} pays only what a seller asks, so there is no payment to try. "
            "`paylatch doctor` checks its chain, token and wallets, and `paylatch fetch` buys."
        )
    return rails[rail]


def _money(amount: str | None, currency: str) -> tuple[int, str]:
    try:
        amount_minor = 1 if amount is None else parse_amount(amount, currency)
        return amount_minor, format_money(amount_minor, currency)
    except ValueError as error:
        raise PaylatchError(str(error)) from None


def _line(option: str, text: str, spell: Callable[[str], str] = str) -> str:
    if not (text.strip() and text.isprintable()):
        raise typer.BadParameter("give one line of text", param_hint=option)
    try:
        return spell(text)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint=option) from None


def _print_step(step: str, answer: Answer) -> None:
    money = None
    if answer.amount_minor is not None and answer.currency and answer.currency in DECIMALS:
        money = format_money(answer.amount_minor, answer.currency)
    facts = (answer.result, answer.provider_ref, money, answer.reason)
    output.say(f"{step} -> {', '.join(filter(None, facts))}")


def _print_report(report: Report) -> None:
    output.print_rows(
        ("Guarantee", "Declared", "Verdict", "Seen"),
        ((g.says, g.declared, output.state(g.verdict), g.detail) for g in report.guarantees),
    )
    output.heading("Not seen from outside")
    for limit in report.not_seen:
        output.paragraph(limit, indent=2)
    _print_keys(report.keys)
    if report.settings:
        output.heading("Settings that these findings support")
    for setting in report.settings:
        value = "?" if setting.value is None else json.dumps(setting.value)
        output.paragraph(f"{setting.name}: {value}  # {setting.because}", indent=2)
    output.say("")
    if broken := report.broken_declarations:
        output.say(f"The rail broke {len(broken)} of its declared guarantees.", "bold red")
    elif not report.completed:
        output.say("The check stopped early: it needs a payment and lookups that work.", "bold red")
    else:
        untested = sum(g.declared and g.verdict == "not tested" for g in report.guarantees)
        output.say(f"No declared guarantee was broken; {untested} went untested.", "bold")


def _print_keys(keys: list[UsedKey]) -> None:
    output.heading("Keys to compare with the provider's own record")
    output.print_rows(
        ("Key", "Intent", "Payments at most, if every guarantee holds"),
        ((used.key, used.intent_id, used.payments_at_most) for used in keys),
        indent=2,
    )
