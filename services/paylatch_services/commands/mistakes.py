"""Wrong settings, in words for whoever set them."""

from pydantic import ValidationError

from paylatch_schemas.documents.errors import field_error


class Misconfigured(Exception):
    """A setting is wrong or missing, and trying again will not help."""


def mistakes_in(invalid: ValidationError) -> str:
    errors = map(field_error, invalid.errors())
    return "; ".join(f"PAYLATCH_{error.field.upper()}: {error.detail}" for error in errors)
