"""Logging in. django-axes counts the failures, and this says what it decided."""

import threading
from typing import Any

from django.conf import settings
from django.contrib.admin.forms import AdminAuthenticationForm
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse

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
    """The page stays, because it may hold a form that is not sent yet."""
    page.status_code = 429
    page.headers["Retry-After"] = str(WAIT_SECONDS)
    return page


def describe_client(username: str, address: str, agent: str, path: str, request: Any) -> str:
    """For the log. The name is quoted, so that it cannot forge a line."""
    client = f"{username!r} from {address}"
    if "X-Forwarded-For" in request.headers and not settings.EVALREG_TRUSTED_PROXIES:
        return f"{client} (if that is your proxy, set EVALREG_TRUSTED_PROXIES)"
    return client
