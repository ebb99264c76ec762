import pytest

from tests.registry.cli.project import Project


@pytest.fixture
def project(deployment, model):
    return Project(deployment, model)
