from tests.security.conftest import paylatch

__all__ = ["paylatch"]
