"""Where a request comes from: which site's page, and which address behind the proxies."""

from ipaddress import IPv4Address, IPv6Address, ip_address

from django.conf import settings
from django.http import HttpRequest


def is_from_another_site(request: HttpRequest) -> bool:
    ours = (None, f"{request.scheme}://{request.get_host()}", *settings.CSRF_TRUSTED_ORIGINS)
    site = request.headers.get("Sec-Fetch-Site", "none")
    return request.headers.get("Origin") not in ours or site not in ("none", "same-origin")


def is_trusted_proxy(address: str) -> bool:
    parsed = _parse(address)
    return parsed is not None and any(parsed in each for each in settings.EVALREG_TRUSTED_PROXIES)


def client_address(request: HttpRequest) -> str:
    """Each proxy appends the address that it saw, and the client can write whatever is before."""
    address = request.META["REMOTE_ADDR"]
    for hop in reversed(request.headers.get("X-Forwarded-For", "").split(",")):
        if not is_trusted_proxy(address) or (parsed := _parse(hop)) is None:
            break
        address = str(parsed)
    return address


def _parse(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(text.strip().partition("%")[0])  # PostgreSQL cannot store a zone
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
