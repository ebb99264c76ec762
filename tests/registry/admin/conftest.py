import pytest
from django.contrib.auth.models import User
from django.test import Client

from tests.factories import make_user
from tests.registry.admin.support import Scene
from tests.registry.admin.team import Team


@pytest.fixture(autouse=True)
def _database(db):
    pass


@pytest.fixture
def login():
    """A browser that is logged in as a member of these groups, or as a superuser for none."""

    def logged_in(*groups):
        client = Client()
        client.user = make_user(*groups) if groups else User.objects.create_superuser("root")
        client.force_login(client.user)
        return client

    return logged_in


@pytest.fixture
def root(login):
    return login()


@pytest.fixture
def scene():
    return Scene()


@pytest.fixture
def team(root, model, settings, tmp_path):
    settings.EVALREG_REQUIRE_AUTH, root.defaults["HTTP_HOST"] = False, "localhost"
    return Team(root, model, settings.EVALREG_ENVIRONMENT, tmp_path)
