"""Forms that are sent after their login expired, or from a page that is out of date."""

import pytest
from axes.models import AccessAttempt
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.test import Client

from registry.admin.shared.pages import url
from registry.models import Workflow
from tests.registry.admin.support import Form, text_of

PASSWORD = "a long enough one"
LOGIN = {"login-username": "root", "login-password": PASSWORD}
TYPED = {"name": "Größe \"'><b>", "description": "one\r\n\r\n  two &amp; </textarea>"}


@pytest.fixture
def browser():
    client = Client(enforce_csrf_checks=True)
    client.force_login(User.objects.create_superuser("root", password=PASSWORD))
    return client


@pytest.fixture
def form(browser):
    return Form(browser.get(url("registry_workflow_add")), "name")


def is_saved():
    stored = [(each.name, each.description) for each in Workflow.objects.all()]
    return stored == [(TYPED["name"], TYPED["description"].replace("\r", ""))]


@pytest.mark.parametrize("cookies_too", [False, True])
def test_what_was_typed_outlasts_an_expired_login_and_a_wrong_password(browser, form, cookies_too):
    Session.objects.all().delete()
    if cookies_too:
        browser.cookies.clear()
    page = form.send(**TYPED)
    assert (page.status_code, "no-store" in page["Cache-Control"]) == (403, True)
    assert "Your login has expired" in text_of(page)

    page = Form(page, "name").send(**LOGIN | {"login-password": "mistyped"})
    assert "correct username and password" in text_of(page)
    assert b"mistyped" not in page.content
    assert "mistyped" not in AccessAttempt.objects.get().post_data
    assert not Workflow.objects.exists()
    before = browser.cookies["evalreg_csrf"].value
    assert Form(page, "name").send(**LOGIN).status_code == 200
    assert is_saved()
    assert browser.cookies["evalreg_csrf"].value != before


def test_that_login_is_limited_like_any_other_and_still_holds_the_form(form):
    Session.objects.all().delete()
    for _ in range(10):
        form.send(**LOGIN | {"login-password": "wrong"})
    page = form.send(**TYPED, **LOGIN)
    assert (page.status_code, Workflow.objects.exists()) == (429, False)
    assert TYPED.items() <= Form(page, "name").values.items()


def test_a_form_from_before_another_login_can_be_sent_again(browser, form):
    Session.objects.all().delete()
    Form(browser.get(url("login")), "username").send(username="root", password=PASSWORD)
    page = form.send(**TYPED)
    assert (page.status_code, Workflow.objects.exists()) == (403, False)
    assert "You are now logged in as root" in text_of(page)
    Form(page, "name").send()
    assert is_saved()


def test_a_password_is_never_sent_back(browser):
    form = Form(browser.get(url("auth_user_add")), "username")
    Session.objects.all().delete()
    page = form.send(username="rita", password1="hush-hush", password2="hush-hush")
    assert (b"rita" in page.content, b"hush" in page.content) == (True, False)

    login = Form(browser.get(url("login")), "username")
    browser.cookies.clear()
    page = login.send(username="root", password="hush-hush")
    assert (page.status_code, b"hush" in page.content) == (403, False)
    assert "This page was out of date" in text_of(page)


@pytest.mark.parametrize(
    "headers",
    [{"Origin": "https://other.example"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}],
)
def test_another_site_s_form_is_not_offered_again(browser, headers):
    page = browser.post(url("registry_workflow_add"), {"name": "planted"}, headers=headers)
    assert (page.status_code, b"planted" in page.content) == (403, False)
    assert "EVALREG_TRUSTED_ORIGINS" in text_of(page)
