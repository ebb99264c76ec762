import re

import pytest
from django.contrib.auth.models import User
from rest_framework.test import APIClient

from registry.api.urls import urlpatterns
from registry.models import ApiToken
from registry.services import accounts
from tests.factories import make_user
from tests.registry.api.support import GOOD, Api, error_of

ROUTES = [
    (method.upper(), "/" + re.sub(r"<.*?>", "999999", str(route.pattern)))
    for route in urlpatterns
    for method in getattr(route.callback, "actions", ())
    if method != "head"
]


def bearer(*groups):
    token = accounts.create_token(username=make_user(*groups).username)
    return {"Authorization": f"Bearer {token}"}


def group_for(method, path):
    if method == "GET":
        return "viewer"
    groups = {"result": "reviewer", "baselines": "approver", "retire": "approver"}
    return groups.get(path.rpartition("/")[2], "editor")


def api_with(secret):
    return Api(base="", headers={"Authorization": f"Bearer {secret}"})


def may(secret):
    """The groups whose requests the token is let in with."""
    tried = {group_for(*route): route for route in ROUTES}
    return {name for name in tried if api_with(secret).send(*tried[name]).status_code != 403}


@pytest.mark.parametrize("of_a_superuser", [False, True])
@pytest.mark.parametrize("group", accounts.GROUPS)
def test_each_group_on_every_route(db, settings, group, of_a_superuser):
    api = Api(base="", headers=bearer(group))
    if of_a_superuser:
        settings.EVALREG_ON_LOOPBACK = True
        User.objects.create_superuser("admin")
        api = api_with(accounts.create_token(username="admin", groups=[group]))
    assert {group_for(*route) for route in ROUTES} == set(accounts.GROUPS)
    for method, path in ROUTES:
        needed = group_for(method, path)
        if needed in ("viewer", group):
            assert api.send(method, path).status_code in (200, 400, 404), (method, path)
        else:
            assert needed in api.refused(403, method, path)["message"]


def test_a_new_token_gives_no_other_token_a_right(db):
    viewer = accounts.create_token(username="ci", groups=["viewer"])
    editor = accounts.create_token(username="ci", groups=["editor"])
    plain = accounts.create_token(username="ci")
    approver = accounts.create_token(username="ci", groups=["approver"])
    assert may(viewer) == {"viewer"}
    assert may(editor) == may(plain) == {"viewer", "editor"}
    assert may(approver) == {"viewer", "approver"}

    User.objects.get().groups.clear()
    assert may(approver) == set()
    assert may(accounts.create_token(username="ci", groups=["approver"])) == {"viewer", "approver"}
    assert may(approver) == may(plain) == set()


def test_a_login_beside_a_token_adds_nothing_to_it(db):
    client = APIClient()
    client.force_login(User.objects.create_superuser("admin"))
    secret = accounts.create_token(username="admin", groups=["viewer"])
    client.credentials(HTTP_AUTHORIZATION=f"Bearer {secret}")
    refusal = error_of(client.post("/api/workflows", {"name": "x"}, format="json"), 403)
    assert "This token was made without it" in refusal["message"]


def test_strangers_and_users_with_no_group_reach_no_route(db):
    outsider = bearer()
    for method, path in ROUTES:
        reply = Api(base="").send(method, path)
        assert "evalreg token create" in error_of(reply, 401)["message"]
        assert reply["WWW-Authenticate"] == "Bearer"
        Api(base="", headers=outsider).refused(403, method, path)


@pytest.mark.parametrize("path", ["/healthz", "/v3/api-docs", "/swagger-ui/index.html"])
def test_health_and_the_description_of_the_api_are_public(db, path):
    assert Api(base=path).send("GET").status_code == 200


@pytest.mark.parametrize("on_loopback", [False, True])
def test_a_token_stops_working_with_its_user_or_when_revoked(db, settings, on_loopback):
    settings.EVALREG_ON_LOOPBACK = on_loopback
    api = Api(headers=bearer("viewer"))
    api.refused(403, "POST")
    User.objects.update(is_active=False)
    api.refused(401, "GET")
    User.objects.update(is_active=True)
    assert api.get() == []
    accounts.revoke_tokens(tokens=ApiToken.objects.all())
    api.refused(401, "GET")


def test_only_the_hash_of_a_token_is_stored(db):
    token = accounts.create_token(username="ci", groups=["viewer"])
    assert token[accounts.TOKEN_PREFIX_LENGTH :] not in str(list(ApiToken.objects.values()))


def test_a_login_works_and_its_writes_need_the_csrf_token(db, settings):
    client = APIClient(enforce_csrf_checks=True)
    client.force_login(make_user("editor"))
    assert client.get("/api/workflows").json() == []
    error_of(client.post("/api/workflows", {"name": "x"}, format="json"), 403)
    client.get("/swagger-ui/index.html")
    proof = {"X-CSRFToken": client.cookies[settings.CSRF_COOKIE_NAME].value}
    reply = client.post("/api/workflows", {"name": "x"}, format="json", headers=proof)
    assert reply.json()["name"] == "x"


def test_results_and_approvals_name_their_author(flow):
    batch = flow.batch()
    run = flow.run()
    flow.headers = bearer("reviewer", "approver")
    baseline = flow.create("/baselines", {"name": "prod", "batchId": batch["id"]})
    reviewed = flow.review(run, passed=True, score=1, rawOutput=GOOD)
    assert baseline["approvedBy"] == reviewed["recordedBy"] == "reviewer-approver"


@pytest.mark.parametrize(
    ("address", "required", "status"),
    [
        ("127.0.0.1", None, 200),
        ("localhost", None, 200),
        ("::1", None, 200),
        ("127.0.0.1", True, 401),
        ("0.0.0.0", None, 401),
        ("0", None, 401),
        ("", None, 401),
        ("localhost.example", None, 401),
        ("0.0.0.0", False, 200),
    ],
)
def test_the_api_is_open_by_default_only_on_loopback(api, settings, address, required, status):
    settings.EVALREG_REQUIRE_AUTH = required
    accounts.note_bound_address(address)
    assert api.send("GET").status_code == status
    assert ("needs no token" in accounts.describe_access()) == (status == 200)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "other.example"}, 400),
        ({"Host": "127.0.0.1.other.example:8080"}, 400),
        ({"Host": "not a host"}, 400),
        ({"X-Forwarded-For": "127.0.0.1"}, 403),
        ({"Forwarded": "for=127.0.0.1"}, 403),
        ({"X-Real-IP": "127.0.0.1"}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_an_open_server_refuses_outsiders(api, headers, status):
    api.refused(status, "POST", "", {"name": "x"}, headers=headers)
    assert api.get() == []


@pytest.mark.parametrize("host", ["localhost:8080", "127.0.0.1:8080", "[::1]:8080"])
def test_an_open_server_takes_writes_from_its_own_pages(api, host):
    headers = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
    api.expect(201, "POST", "", {"name": "x"}, headers=headers)


def test_a_server_that_asks_for_tokens_works_behind_a_proxy(db):
    forwarded = {"Host": "evals.example", "X-Forwarded-For": "127.0.0.1"}
    assert Api(headers=bearer("viewer") | forwarded).get() == []
