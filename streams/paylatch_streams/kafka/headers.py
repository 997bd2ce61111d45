"""The headers of a record that anyone may have written."""

from operator import methodcaller
from typing import Final

# For a header name that is not UTF-8, the client returns a broken list with an error still set.
# Called this way, Python always notices and raises SystemError; an optimised direct call does not.
headers_of: Final = methodcaller("headers")
