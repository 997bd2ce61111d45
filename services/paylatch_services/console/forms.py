"""What forms share: mistakes beside their fields, and the ID of something new."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Final

from pydantic import TypeAdapter, ValidationError

from paylatch_schemas.documents.errors import FieldError, field_error
from paylatch_schemas.documents.fields import PageId
from paylatch_schemas.identifiers import token_digest
from paylatch_services.console.language import N_
from paylatch_services.console.visit import Visit
from paylatch_streams.core.refusals import Refusal

ID_TAKEN: Final = N_("This ID is taken. Choose another.")


class Mistakes(dict[str, str]):
    """What is wrong with a form, by the dotted name of the field."""

    @contextmanager
    def noted(
        self, field: str = "", place: Callable[[FieldError], FieldError] = lambda wrong: wrong
    ) -> Iterator[None]:
        """Keeps what the block finds invalid. `field` names a value that is checked by itself.

        `place` moves a mistake to its input, where a form is not laid out as its document is.
        """
        try:
            yield
        except ValidationError as error:
            for wrong in map(place, map(field_error, error.errors())):
                name = ".".join(part for part in wrong.path if isinstance(part, str))
                self.setdefault(field or name, wrong.detail)
        except Refusal as refusal:
            if refusal.kind != "invalid" or refusal.field is None:
                raise
            self[field or refusal.field] = refusal.detail.removeprefix(f"{refusal.field}: ")


async def is_taken(visit: Visit, credential_id: str) -> bool:
    """By another token than this form's own. The ledger would take that for a lost answer."""
    earlier = await visit.read(lambda account: account.credentials.get(credential_id))
    return earlier is not None and token_digest(visit.who.mint_token()) not in earlier.token_digests


def new_id(visit: Visit) -> str:
    id: str = TypeAdapter(PageId).validate_python(visit.field("id"))
    return id
