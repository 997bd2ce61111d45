from tests.system.conftest import account, bank

__all__ = ["account", "bank"]
