import subprocess
import sys

import pytest

START = """
import sys
from paylatch_services.gateway import app, server
from paylatch_services.rails.http import HttpSettings

bank = HttpSettings(kind="http", url="http://127.0.0.1:1", secret="whsec_" + "a" * 32)
app.create_app(None, {"bank": bank.open("bank")})
print(*sys.modules)
"""


@pytest.mark.slow
def test_a_gateway_starts_without_what_it_may_never_need():
    loaded = set(subprocess.check_output([sys.executable, "-c", START], text=True).split())

    assert "fastapi" in loaded
    assert not loaded & {"aiohttp", "asyncssh", "chardet", "lxml", "mcp", "stripe", "webauthn"}
