import socket
from contextlib import ExitStack

import pytest

from providers import PROVIDER_NAMES, Environment, ModelSettings, connect
from tests.model_server import ModelServer
from tests.providers.helpers import KEY


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def closed_url():
    """A port that is ours for the test and refuses connections."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture(params=PROVIDER_NAMES)
def provider(request):
    return request.param


@pytest.fixture
def client_for(server):
    """Makes clients of the scripted server. Other keywords become the runConfig."""
    with ExitStack() as stack:

        def make(provider, *, url=None, key=KEY, temperature=None, concurrency=1, **run_config):
            shell = {
                "EVALREG_ENDPOINT_TEST_URL": url
                or server.url + ("/app" if provider == "HTTP" else ""),
                "EVALREG_ENDPOINT_TEST_KEY": key,
            }
            settings = ModelSettings(provider, "tiny", temperature, run_config, endpoint="test")
            client = connect(settings, Environment(shell, {}), concurrency=concurrency)
            return stack.enter_context(client)

        yield make


@pytest.fixture
def quick_backoff(monkeypatch):
    monkeypatch.setattr("providers.http.pacing.FIRST_BACKOFF_SECONDS", 0.001)
