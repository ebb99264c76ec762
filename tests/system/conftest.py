from tests.registry.cli.conftest import project  # noqa: F401
