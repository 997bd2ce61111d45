"""Answers that a browser saves as a file."""

import re

from fastapi.responses import Response


def saved_as(response: Response, name: str) -> Response:
    portable = re.sub(r"[^A-Za-z0-9._-]", "_", name)
    response.headers["Content-Disposition"] = f'attachment; filename="{portable}"'
    return response
