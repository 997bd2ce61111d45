"""`paylatch fetch`."""

import base64
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Final

import typer
from rich.text import Text

from paylatch import _fetching as fetching
from paylatch._purchase_ids import UnnamedPurchases
from paylatch.cli import output
from paylatch.cli.arguments import Metadata, Run, Task, given, metadata_of
from paylatch.cli.pay import EXIT_NOT_PAID, EXIT_STILL_OPEN
from paylatch.cli.payment_view import money, status
from paylatch.cli.session import Session
from paylatch_common.bodies import content_type, text_or_none
from paylatch_common.flow import drive
from paylatch_common.http import Json
from paylatch_common.text import visible
from paylatch_common.waiting import wait_for_outcome
from paylatch_schemas.purchases import is_delivery

EXIT_NOT_DELIVERED: Final = 5
EXIT_FREE_ERROR: Final = 6
_EXIT_INTERRUPTED: Final = 130

_RUN_AGAIN: Final = "Run the same command again to go on: that buys nothing twice."


@dataclass(frozen=True)
class Request:
    method: Annotated[
        str | None, typer.Option("--method", "-X", help="Default: GET, or POST with a body.")
    ] = None
    header: Annotated[
        list[str] | None,
        typer.Option("--header", "-H", metavar="'NAME: VALUE'", help="Repeatable."),
    ] = None
    body: Annotated[str | None, typer.Option(metavar="TEXT", help="The request's body.")] = None
    body_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Read the body from it; - is stdin.")
    ] = None

    def document(self) -> Json:
        body = self._body()
        method = self.method or ("GET" if body is None else "POST")
        return given(method=method.upper(), headers=self._headers(), body=body)

    def _headers(self) -> dict[str, str]:
        headers: dict[str, str] = {}
        for line in self.header or ():
            name, colon, value = (part.strip() for part in line.partition(":"))
            if not (name and colon):
                raise typer.BadParameter("write 'Name: value'", param_hint="--header")
            if name.lower() in headers:
                raise typer.BadParameter(f"{name!r} is named twice", param_hint="--header")
            headers[name.lower()] = value
        return headers

    def _body(self) -> str | None:
        if self.body_file is None:
            return self.body
        if self.body is not None:
            raise typer.BadParameter("give only one of --body and --body-file")
        is_stdin = str(self.body_file) == "-"
        try:
            return (sys.stdin.buffer.read() if is_stdin else self.body_file.read_bytes()).decode()
        except UnicodeDecodeError:
            raise typer.BadParameter(
                "a body must be UTF-8 text", param_hint="--body-file"
            ) from None


def fetch(
    session: Session,
    address: Annotated[str, typer.Argument(metavar="URL", help="At an origin in the policy.")],
    *,
    max_amount: Annotated[
        str, typer.Option("--max", metavar="AMOUNT", help="The most to pay, such as 0.05.")
    ],
    currency: Annotated[str, typer.Option(help="That of --max.")] = "USDC",
    intent_id: Annotated[
        str | None, typer.Option("--id", help="Your name for this purchase. One ID buys once.")
    ] = None,
    request: Request,
    file: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save the body there.")
    ] = None,
    description: Annotated[str | None, typer.Option(help="What it is for.")] = None,
    metadata: Metadata = None,
    run: Run = None,
    task: Task = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Wait for any approval, and then for the chain.")
    ] = False,
    timeout: Annotated[
        int, typer.Option(metavar="SECONDS", min=0, help="How long to wait for what is under way.")
    ] = 60,
) -> None:
    """Fetch a URL, and pay if it answers 402, with an agent's or a delegate's token.

    The body goes to stdout, and the payment to stderr.

    Without --id, a repeat is the same purchase until it has given a good
    response, and a new purchase after that.

    Exits 3 if it ended unpaid, 4 if there is no response yet, 5 if it may be
    paid and was not delivered, and 6 if a free URL answered with an error.
    """
    document = {"url": address, "max_amount": max_amount, "currency": currency}
    document |= request.document() | given(description=description, run=run, task=task)
    document |= given(metadata=metadata_of(metadata) or None)
    if file is not None:
        _check_writable(file)
    until, note = time.monotonic() + timeout, None
    if intent_id is None:
        note = drive(session.api, UnnamedPurchases().note_for(document))
        intent_id = note.intent_id
    with _saying_what_is_safe(intent_id):
        flow = fetching.fetch({**document, "intent_id": intent_id}, timeout, for_person=wait)
        answer = drive(session.api, flow)
        if answer["response"] is not None and (file or not session.as_json):
            is_shown = _write_body(answer["response"], file)
            note = note if is_shown else None  # So that a run with --output gets this very body.
        if wait and answer["payment"] and not fetching.is_unsent(answer["payment"]):
            left_s = until - time.monotonic()
            answer["payment"] = wait_for_outcome(session.api, answer["payment"], left_s)
        code = _exit_code(answer)
        session.show(answer, lambda _: _print_facts(answer, code, is_named=note is None))
        sys.stdout.flush()
    if note is not None and code == 0:
        note.finish()
    raise typer.Exit(code)


@contextmanager
def _saying_what_is_safe(intent_id: str) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        output.remark(f"Interrupted, and purchase {intent_id} may have been made. {_RUN_AGAIN}")
        raise typer.Exit(_EXIT_INTERRUPTED) from None
    except OSError as error:
        output.remark(f"Error: The response could not be written ({error.strerror}). {_RUN_AGAIN}")
        raise typer.Exit(1) from None


def _check_writable(file: Path) -> None:
    """Before anything is bought. What the file holds is kept until there is a body for it."""
    existed = file.exists() or file.is_symlink()
    if not file.is_fifo():  # Opening and closing a pipe would end its reader's input.
        file.open("ab").close()
    if not existed:
        file.unlink()


def _is_free(answer: Json) -> bool:
    """Also if the seller, asked again after an approval, named no price this time."""
    payment = answer["payment"]
    return payment is None or (answer["response"] is not None and fetching.is_unsent(payment))


def _exit_code(answer: Json) -> int:
    payment, response = answer["payment"], answer["response"]
    if response is not None and is_delivery(response["status"]):
        return 0
    if _is_free(answer):
        return EXIT_FREE_ERROR
    if fetching.is_unpaid(payment):
        return EXIT_NOT_PAID
    is_open = response is None and fetching.may_yet_deliver(payment)
    return EXIT_STILL_OPEN if is_open else EXIT_NOT_DELIVERED


def _write_body(response: Json, file: Path | None) -> bool:
    """False if it is binary and there is only a terminal to write it to."""
    body = base64.b64decode(response["body_base64"])
    if file is not None:
        file.write_bytes(body)
    elif not sys.stdout.isatty():
        sys.stdout.buffer.write(body)
    elif (text := text_or_none(response["headers"], body)) is None:
        kind = content_type(response["headers"]) or "no content type"
        output.remark(f"The body is binary: {len(body)} bytes, {kind}. Add --output FILE for it.")
        return False
    elif text:
        for line in text.replace("\r\n", "\n").removesuffix("\n").split("\n"):
            shown = "\t".join(map(visible, line.split("\t"))) + "\n"
            sys.stdout.buffer.write(shown.encode(sys.stdout.encoding, "backslashreplace"))
    sys.stdout.flush()
    return True


def _print_facts(answer: Json, code: int, *, is_named: bool) -> None:
    payment, response = answer["payment"], answer["response"]
    if _is_free(answer):
        output.remark(f"The URL answered {response['status']}, and asked for no payment.")
        return
    objections = [check["detail"] for check in payment["checks"] if check["outcome"] != "pass"]
    is_explained = payment["status"] in ("denied", "awaiting_approval")
    fields = {
        "Payment": payment["intent_id"],
        "Status": status(payment),
        "Reason": payment["reason"],
        "Why": Text("\n".join(map(visible, objections))) if is_explained else None,
        "Looks like": payment["duplicate_of"],
        "Rejection note": payment["rejection_note"],
        "Amount": money(payment),
        "Recipient": payment["purchase"]["recipient"],
        "Response": payment["purchase"]["response_status"],
        "Approve by": payment["approval_expires_at"],
        "Next step": _next_step(payment, code, is_named=is_named),
    }
    output.print_fields(fields, stderr=True)


def _next_step(payment: Json, code: int, *, is_named: bool) -> str:
    if code == 0 and is_named:
        return "The same command shows this response again, and buys nothing."
    if code == 0:
        return f"The same command buys again. With --id {payment['intent_id']} it buys nothing."
    if code == EXIT_STILL_OPEN and fetching.needs_person(payment):
        return f"Nothing is paid yet, and it waits for a person. {_RUN_AGAIN}"
    if code == EXIT_STILL_OPEN and fetching.must_wait(payment):
        opening = payment["waits_until"]
        return f"Nothing is paid yet, and the policy's hours begin at {opening}. {_RUN_AGAIN}"
    if code == EXIT_STILL_OPEN:
        return f"There is no response yet, and money may have moved. {_RUN_AGAIN}"
    if code == EXIT_NOT_PAID and not is_named and fetching.may_go_on(payment):
        return "No money moved. The same command is decided anew."
    return str(payment["next_step"])
