from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

View = Callable[[HttpRequest], HttpResponse]


def tolerate_trailing_slash(get_response: View) -> View:
    """Ignores a trailing slash. Redirecting instead would turn a client's POST into a GET."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path_info.startswith(("/api/", "/v3/", "/healthz")):
            request.path_info = request.path_info.removesuffix("/")
        return get_response(request)

    return middleware
