"""What every command that talks to a gateway shares: its connection and its way of answering."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Protocol

import typer

from paylatch.cli import output
from paylatch_common.errors import PaylatchError
from paylatch_common.http import Api, Json
from paylatch_schemas.identifiers import tag_of_token

if TYPE_CHECKING:
    from paylatch._client import Client

# Under each heading, the name of a field or a function that works the cell out.
Columns = Mapping[str, str | Callable[[Json], object]]

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


class _Result(Protocol):
    @property
    def document(self) -> Json: ...


# What is shown is the gateway's own JSON, so that no field and no spelling of a time is lost.
Answer = Json | _Result


def _document(answer: Answer) -> Json:
    return answer if isinstance(answer, dict) else answer.document


def cells(columns: Columns, item: Json) -> dict[str, object]:
    return {name: item[of] if isinstance(of, str) else of(item) for name, of in columns.items()}


def _option(help: str, **settings: Any) -> object:
    return typer.Option(help=help, rich_help_panel="Connection", **settings)


@dataclass(frozen=True)
class Session:
    """The options of a command that an account's token runs."""

    as_json: AsJson = False
    url: Annotated[str | None, _option("Default: from dev.json.", envvar="PAYLATCH_URL")] = None
    token: Annotated[str | None, _option("Selects the account.", envvar="PAYLATCH_TOKEN")] = None
    data: Annotated[Path, _option("Where dev.json is.", metavar="DIR")] = Path(".paylatch")

    def __enter__(self) -> object:
        """Connects now, so that a missing token stops the command before it asks or writes."""
        return self.api

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if "api" in vars(self):
            self.api.close()
        if isinstance(error, KeyError):
            raise PaylatchError(
                f"The answer from {self.api.url} has no {error}. "
                "Is it a Paylatch gateway? If so, match its version."
            ) from None

    @cached_property
    def api(self) -> Api:
        url = self.url or self._default_url()
        return Api(url, self.token or self._default_token(url))

    @cached_property
    def client(self) -> "Client":
        from paylatch._client import ClientOver  # Commands that need none start sooner.

        return ClientOver(self.api)

    def local_operator(self) -> "OperatorSession | None":
        """If the gateway is that of `paylatch dev`, whose folder this user can read."""
        if (stack := _find_dev_stack(self.data)) and stack.url == self.api.url.rstrip("/"):
            return OperatorSession(url=stack.url, token=stack.operator_token)
        return None

    def account_timezone(self) -> str | None:
        return self.client.whoami().timezone

    def show(self, answer: Answer, for_people: Callable[[Json], None]) -> None:
        if self.as_json:
            output.print_json(_document(answer))
        else:
            for_people(_document(answer))

    def show_done(self, answer: Answer, message: str) -> None:
        self.show(answer, lambda _: output.say(message))

    def show_secret(self, answer: Answer, field: str, message: str) -> None:
        """The secret is alone on stdout, so that a shell can capture it."""
        if not self.as_json:
            output.remark(message)
        self.show(answer, lambda document: output.say(document[field]))

    def show_token(self, answer: Answer, message: str) -> None:
        self.show_secret(answer, "token", f"{message} The token is shown only this once.")

    def show_list(self, items: Iterable[Answer], what: str, columns: Columns) -> None:
        listed = list(map(_document, items))
        if self.as_json:
            output.print_json({"items": listed})
        elif listed:
            output.print_rows(list(columns), ([*cells(columns, item).values()] for item in listed))
        else:
            output.remark(f"No {what}.")

    def _default_url(self) -> str:
        if stack := _find_dev_stack(self.data):
            return stack.url
        raise PaylatchError(
            f"There is no {self.data / 'dev.json'}. Start `paylatch dev` and wait until it is "
            "ready, name its folder with --data, or name a gateway with --url or PAYLATCH_URL."
        )

    def _default_token(self, url: str) -> str:
        raise PaylatchError(
            "This needs a token: pass --token or set PAYLATCH_TOKEN. "
            "`paylatch account create` prints an owner's, and `paylatch agent create` an agent's."
        )


class OptionalSession(Session):
    """For a command that can also work offline. It connects when `api` is first used."""

    def __enter__(self) -> None:
        return


@dataclass(frozen=True)
class OperatorSession(Session):
    token: Annotated[
        str | None,
        _option("The operator's. Default: from dev.json.", envvar="PAYLATCH_OPERATOR_TOKEN"),
    ] = None

    def _default_token(self, url: str) -> str:
        # An account's token is often exported already, and can never be the operator's.
        if (exported := os.environ.get("PAYLATCH_TOKEN")) and tag_of_token(exported) is None:
            return exported
        # The local stack's token goes to no other gateway.
        if (stack := _find_dev_stack(self.data)) and stack.url == url.rstrip("/"):
            return stack.operator_token
        raise PaylatchError(
            "This needs the operator's token: pass --token or set PAYLATCH_OPERATOR_TOKEN."
        )


class _DevStack(NamedTuple):
    url: str
    operator_token: str


def _find_dev_stack(data: Path) -> _DevStack | None:
    path = data.expanduser() / "dev.json"
    try:
        manifest = json.loads(path.read_bytes())
        return _DevStack(str(manifest["url"]), str(manifest["operator_token"]))
    except FileNotFoundError:
        return None
    except (ValueError, LookupError, TypeError):
        raise PaylatchError(f"{path} is not a file that `paylatch dev` wrote.") from None
