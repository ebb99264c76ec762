import pytest

from providers import Environment
from tests.model_server import ModelServer
from tests.processes import Deployment, prepared_shortcuts


@pytest.fixture
def model(settings):
    """A scripted model on loopback, which every provider of this process is pointed at."""
    with ModelServer() as server:
        settings.EVALREG_ENVIRONMENT = Environment(
            shell=Deployment.variables_for(server), dotenv={}
        )
        yield server


@pytest.fixture(scope="session")
def shortcuts(tmp_path_factory):
    with ModelServer() as model, prepared_shortcuts(tmp_path_factory.mktemp("warm"), model) as made:
        yield made


@pytest.fixture
def deployment(tmp_path, model, shortcuts):
    """An empty registry of its own, for real `evalreg` processes."""
    with Deployment(tmp_path, model, shortcuts) as made:
        yield made
