"""Wrong passwords, proxies, and the headers that every reply carries."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from ipaddress import ip_network

import pytest
import requests
from axes.models import AccessAttempt
from django.db.models import F
from django.test import Client

from registry.admin.shared.pages import url
from tests.factories import make_user
from tests.registry.admin.support import text_of

RIGHT = "a-test-password"


def attempt(password, username="viewer", peer="127.0.0.1", **headers):
    form = {"username": username, "password": password}
    return Client(REMOTE_ADDR=peer).post(url("login"), form, headers=headers)


def test_wrong_passwords_stop_only_that_user_at_that_address_for_a_while(caplog):
    make_user("viewer")
    make_user("editor")
    for _ in range(9):
        attempt("wrong")
    assert attempt(RIGHT).status_code == 302

    disguises = [{"x_forwarded_for": f"192.0.2.{n}", "user_agent": str(n)} for n in range(10)]
    assert [attempt("wrong", **each).status_code for each in disguises] == [200] * 9 + [429]
    assert "Locking out 'viewer' from 127.0.0.1 (if that is your proxy" in caplog.text
    assert attempt(RIGHT, peer="192.0.2.1").status_code == 302
    assert attempt(RIGHT, "editor").status_code == 302

    AccessAttempt.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=14))
    refused = attempt(RIGHT, " viewer ")
    assert (refused.status_code, refused["Retry-After"]) == (429, "900")
    assert "Try again in 15 minutes" in text_of(refused)
    AccessAttempt.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=1))
    assert attempt(RIGHT).status_code == 302


def test_a_strange_name_is_refused_and_stays_on_its_line_of_the_log(caplog):
    for name in ("a\nb", "a\0b", "x" * 500):
        assert attempt("wrong", name).status_code == 200
    assert r"'a\nb' from 127.0.0.1" in caplog.text


@pytest.mark.parametrize(
    ("peer", "forwarded", "counted"),
    [
        ("192.0.2.9", "192.0.2.1", "192.0.2.9"),
        ("10.0.0.1", "192.0.2.1, 192.0.2.2", "192.0.2.2"),
        ("::ffff:10.0.0.1", "192.0.2.1, 2001:DB8::1%eth0,10.0.0.2", "2001:db8::1"),
        ("10.0.0.1", "192.0.2.1, unknown", "10.0.0.1"),
        ("10.0.0.1", "", "10.0.0.1"),
    ],
)
def test_only_a_trusted_proxy_names_the_address(settings, caplog, peer, forwarded, counted):
    settings.EVALREG_TRUSTED_PROXIES = [ip_network("10.0.0.0/8")]
    attempt("wrong", peer=peer, x_forwarded_for=forwarded)
    assert f"'viewer' from {counted}." in caplog.text


def test_guesses_sent_together_through_a_proxy_get_no_extra_tries(deployment):
    server = deployment.serve(
        "--no-worker", EVALREG_REQUIRE_AUTH="true", EVALREG_TRUSTED_PROXIES="127.0.0.1"
    )
    login = f"{server.url}/admin/login/"
    cookies = requests.get(login).cookies.get_dict()

    def guess(address):
        form = {"csrfmiddlewaretoken": cookies["evalreg_csrf"], "username": "admin", "password": 1}
        headers = {"X-Forwarded-For": address}
        return requests.post(login, form, cookies=cookies, headers=headers).status_code

    with ThreadPoolExecutor(25) as pool:
        assert sorted(pool.map(guess, ["192.0.2.1"] * 25)) == [200] * 9 + [429] * 16
    assert server.output().count("login failure by 'admin' from 192.0.2.1") == 10
    assert guess("192.0.2.2") == 200
    deployment.run("manage", "axes_reset_username", "admin")
    assert guess("192.0.2.1") == 200


def test_every_reply_has_a_policy_and_hsts_goes_with_https(client, settings):
    for address in (url("login"), "/api/workflows", "/swagger-ui/index.html", "/nowhere"):
        reply = client.get(address)
        policy = dict(part.split(" ", 1) for part in reply["Content-Security-Policy"].split("; "))
        assert policy["default-src"] == "'self'"
        assert "unsafe" not in policy.get("script-src", "")

    def has_hsts(**headers):
        return "Strict-Transport-Security" in client.get(url("login"), headers=headers)

    assert not has_hsts(x_forwarded_proto="https")
    settings.EVALREG_TRUSTED_PROXIES = [ip_network("127.0.0.1")]
    assert (has_hsts(x_forwarded_proto="https"), has_hsts()) == (True, False)
    settings.EVALREG_HTTPS_ONLY = True
    assert has_hsts()
