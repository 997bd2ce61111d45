"""Forms that carry files. The gateway's body guard bounds their size."""

from typing import Final, NamedTuple

from starlette.datastructures import ImmutableMultiDict
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from paylatch_services.console.language import N_
from paylatch_services.web import MOST_UPLOAD_BYTES
from paylatch_streams.core.refusals import Refusal

_MOST_FILES: Final = 2
_MOST_FIELDS: Final = 100
_LONGEST_FIELD_BYTES: Final = 64 * 1024
_TOO_LARGE: Final = N_("The file is larger than 16 MiB. Ask the bank for a shorter period.")
_BROKEN: Final = N_("The upload did not arrive whole. Choose the file again.")


class Upload(NamedTuple):
    name: str
    data: bytes


async def read_multipart(
    request: Request,
) -> tuple[ImmutableMultiDict[str, str], dict[str, Upload]]:
    fields, files = [], {}
    try:
        async with request.form(
            max_files=_MOST_FILES, max_fields=_MOST_FIELDS, max_part_size=_LONGEST_FIELD_BYTES
        ) as form:
            for name, value in form.multi_items():
                if isinstance(value, str):
                    fields.append((name, value))
                elif (value.size or 0) > MOST_UPLOAD_BYTES:
                    raise HTTPException(413)
                elif value.filename:  # A browser sends a nameless file if none was chosen.
                    files[name] = Upload(value.filename, await value.read())
    except (HTTPException, ClientDisconnect) as error:
        is_large = isinstance(error, HTTPException) and error.status_code == 413
        raise Refusal("invalid", "bad_upload", _TOO_LARGE if is_large else _BROKEN) from None
    return ImmutableMultiDict(fields), files
