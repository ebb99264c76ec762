import gc
import shutil
import subprocess
from pathlib import Path

import pytest

from providers import Environment
from tests.model_server import ModelServer
from tests.processes import Deployment, prepared_shortcuts

SYSTEM = Path(__file__).parent / "system"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in filter(needs_a_run_on_postgres, items):
        item.add_marker("postgres")
    for item in filter(is_slow, items):
        item.add_marker("slow")
    # These spend most of their time waiting, so the others fill the processors meanwhile.
    items.sort(key=lambda item: not item.path.is_relative_to(SYSTEM))


def is_slow(item):
    """Whether a test runs real commands, servers or browsers, or draws the admin's pages."""
    in_slow_folder = any(map(item.path.is_relative_to, (SYSTEM, SYSTEM.parent / "registry/admin")))
    return in_slow_folder or "shortcuts" in item.fixturenames


def needs_a_run_on_postgres(item):
    """A system test runs once, unless it is marked by hand or cannot run on SQLite."""
    if item.get_closest_marker("files_only"):
        return False
    reasons = [mark.kwargs.get("reason", "") for mark in item.iter_markers("skipif")]
    return (
        any("EVALREG_TEST_DATABASE_URL" in reason for reason in reasons)
        or item.get_closest_marker("django_db")
        or {"db", "transactional_db"} & set(item.fixturenames)
        or ("deployment" in item.fixturenames and not item.path.is_relative_to(SYSTEM))
    )


def pytest_collection_finish():
    # By default, the collector keeps rereading modules and tests that are all still in use.
    gc.freeze()
    gc.set_threshold(10_000)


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


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    if shutil.which("openssl") is None:
        pytest.skip("openssl is not installed")
    folder = tmp_path_factory.mktemp("tls")
    command = (
        "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -keyout key.pem -out cert.pem "
        "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem"
