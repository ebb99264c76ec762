"""Who may call: tokens and groups, or anyone on this machine when the server is open."""

from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.http.request import split_domain_port, validate_host
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.permissions import SAFE_METHODS, BasePermission
from rest_framework.request import Request

from providers import is_loopback
from registry.api.errors import error_response
from registry.models import ApiToken
from registry.origins import is_from_another_site
from registry.services.accounts import GROUP_WITH, Right, api_is_open, find_token, rights_of

View = Callable[[HttpRequest], HttpResponse]
FORWARDING = ("forwarded", "x-forwarded-", "x-real-ip", "via", "cf-connecting-ip")


class BearerAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, ApiToken] | None:
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            return None
        if (token := find_token(secret.strip())) is None:
            raise AuthenticationFailed("This token is unknown or revoked, or its user is inactive.")
        return token.user, token

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class HasRole(BasePermission):
    def has_permission(self, request: Request, view: Any) -> bool:
        right = Right.READ if request.method in SAFE_METHODS else view.right_to_write
        self.message = f"This needs the {GROUP_WITH[right]} group."
        if isinstance(request.auth, ApiToken):
            if request.user.has_perm(right):
                self.message += " This token was made without it, though its user has the right."
            return right in rights_of(request.auth)
        # A signed-in user is limited to their groups, even when the API needs no token.
        return request.user.has_perm(right) if request.user.is_authenticated else api_is_open()


def guard_open_server(get_response: View) -> View:
    """When the API needs no token, refuses requests from proxies and from other sites' pages."""

    def middleware(request: HttpRequest) -> HttpResponse:
        return (api_is_open() and _refuse_outsider(request)) or get_response(request)

    return middleware


def _refuse_outsider(request: HttpRequest) -> HttpResponse | None:
    host = request.get_host()
    domain, _ = split_domain_port(host)
    if not is_loopback(domain) and not validate_host(domain, settings.EVALREG_ALLOWED_HOSTS):
        return error_response(400, f"This server asks for no token, so it refuses Host {host}.")
    if settings.EVALREG_REQUIRE_AUTH is None and any(
        header.lower().startswith(FORWARDING) for header in request.headers
    ):
        return error_response(403, "Behind a reverse proxy, set EVALREG_REQUIRE_AUTH=true.")
    if request.method not in SAFE_METHODS and is_from_another_site(request):
        return error_response(403, "A page of another site cannot write here.")
    return None


def tolerate_trailing_slash(get_response: View) -> View:
    """Ignores a trailing slash. Redirecting instead would turn a client's POST into a GET."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path_info.startswith(("/api/", "/v3/", "/healthz")):
            request.path_info = request.path_info.removesuffix("/")
        return get_response(request)

    return middleware
