import pytest

from tests.registry.api.support import Api


@pytest.fixture
def api(db, settings, model):
    """The API as `evalreg serve` offers it on loopback."""
    settings.EVALREG_ON_LOOPBACK = True
    return Api()


@pytest.fixture
def flow(api):
    return api.flow(cases="ab")
