from tests.registry.api.conftest import api, flow  # noqa: F401
