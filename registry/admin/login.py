"""Logging in, and keeping a form that was sent after its login expired or from a stale page.

The reply holds the form's values and posts them to the same address, with a login if one is needed.
The server keeps no draft for a caller who is not logged in.
"""

import threading
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.conf import settings
from django.contrib import auth
from django.contrib.admin import AdminSite
from django.contrib.admin.forms import AdminAuthenticationForm
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.cache import add_never_cache_headers

from registry.admin.shared.pages import url
from registry.origins import is_from_another_site

LOGIN_FIELDS = {"login-username", "login-password"}
NOT_KEPT = LOGIN_FIELDS | {
    "csrfmiddlewaretoken",
    *("password1", "password2", "old_password", "new_password1", "new_password2"),
}

WAIT_SECONDS = int(settings.AXES_COOLOFF_TIME.total_seconds())
# Guesses sent together would all be tried before the first of them was counted.
_turn = threading.Lock()


class LoginForm(AdminAuthenticationForm):
    def clean(self) -> dict[str, Any]:
        with _turn:
            return super().clean()

    def get_invalid_login_error(self) -> ValidationError:
        if not getattr(self.request, "axes_locked_out", False):
            return super().get_invalid_login_error()
        return ValidationError(
            "Too many wrong passwords for this user have come from your address. "
            f"Try again in {WAIT_SECONDS // 60} minutes."
        )


def too_many_failures(request: HttpRequest, page: HttpResponse, credentials: Any) -> HttpResponse:
    """Answers 429 with the same page, because it may hold a form that is not sent yet."""
    page.status_code = 429
    page.headers["Retry-After"] = str(WAIT_SECONDS)
    return page


def describe_client(username: str, address: str, agent: str, path: str, request: Any) -> str:
    """Names a client for the log. The name is quoted, so that it cannot forge a line."""
    client = f"{username!r} from {address}"
    if "X-Forwarded-For" in request.headers and not settings.EVALREG_TRUSTED_PROXIES:
        return f"{client} (if that is your proxy, set EVALREG_TRUSTED_PROXIES)"
    return client


def keep_unsent_form(site: AdminSite, view: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(view)
    def keeping(request: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        if not site.has_permission(request) and _is_worth_keeping(site, request):
            typed = request.POST if LOGIN_FIELDS & request.POST.keys() else None
            login = LoginForm(request, typed, prefix="login", label_suffix="")
            if not login.is_valid():
                return _offer_again(site, request, login)
            auth.login(request, login.get_user())
            # The view reads the CSRF cookie again, which would undo the login's change of it.
            request.COOKIES[settings.CSRF_COOKIE_NAME] = request.META["CSRF_COOKIE"]
            request.POST = request.POST.copy()
            for name in LOGIN_FIELDS:
                del request.POST[name]
        return view(request, *args, **kwargs)

    return keeping


def stale_form(site: AdminSite, request: HttpRequest) -> HttpResponse:
    # To offer another site's form again would let one click do what that site wants.
    foreign = is_from_another_site(request)
    if foreign or not _is_worth_keeping(site, request):
        title = "This form came from another site" if foreign else "This page was out of date"
        return _page(site, request, "stale", title=title, foreign=foreign)
    if site.has_permission(request):
        return _offer_again(site, request, None)
    return _offer_again(site, request, LoginForm(request, prefix="login", label_suffix=""))


def _is_worth_keeping(site: AdminSite, request: HttpRequest) -> bool:
    if request.method != "POST" or not request.path.startswith(url("index")):
        return False
    if request.path == url("logout"):
        return site.has_permission(request)
    return request.path != url("login")


def _offer_again(site: AdminSite, request: HttpRequest, login: LoginForm | None) -> HttpResponse:
    sent = [(name, value) for name, values in request.POST.lists() for value in values]
    response = _page(
        site,
        request,
        "unsent",
        title="Your login has expired" if login else "This page was out of date",
        form=login,
        values=[(name, value) for name, value in sent if name not in NOT_KEPT],
        files=list(request.FILES.items()),
    )
    response.headers["Evalreg-Unsent"] = "true"  # for a form that a script sent: see requests.js
    return response


def _page(site: AdminSite, request: HttpRequest, name: str, **context: Any) -> HttpResponse:
    template = f"registry/account/{name}.html"
    response = render(request, template, site.each_context(request) | context, status=403)
    add_never_cache_headers(response)
    return response
