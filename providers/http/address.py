"""Where calls go and with which key, as the operator's environment says."""

import base64
import ipaddress
import re
from dataclasses import dataclass, field
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from providers.contract import Failure, ProviderError
from providers.environment import Environment

_SECRET_PARAMETER = re.compile(r"key(?!word)|token|secret|password|auth(?!ors?$)|^sig|^code$", re.I)


@dataclass(frozen=True)
class Variables:
    """The names of the variables that hold an address and its key."""

    url: str
    key: str | None = None
    default_url: str | None = None
    key_required: bool = False

    @classmethod
    def of_endpoint(cls, name: str) -> "Variables":
        prefix = f"EVALREG_ENDPOINT_{name.upper().replace('-', '_')}"
        return cls(url=f"{prefix}_URL", key=f"{prefix}_KEY")


@dataclass(frozen=True)
class Address:
    """A server. Only `origin` may be shown: paths and queries can hold tokens too."""

    variables: Variables
    origin: str
    path: str = field(repr=False)
    query: str = field(repr=False)
    key: str | None = field(repr=False)
    basic_auth: str | None = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)

    def url(self, path: str) -> str:
        return self.origin + path + (f"?{self.query}" if self.query else "")


def resolve(variables: Variables, environment: Environment) -> Address:
    """Read and check an address and its key. Every fault is a SETUP error."""
    written = environment.get(variables.url) or variables.default_url
    if written is None:
        raise _setup(f"Unknown endpoint. Set {variables.url} to its address.")
    key = _key(variables, environment)
    try:
        url = _split(written, variables, has_key=key is not None)
    except ValueError:
        raise _setup(
            f"{variables.url} is not an address. Write it like https://host:port/path."
        ) from None

    user_info, _, host = url.netloc.rpartition("@")
    origin = f"{url.scheme}://{host.lower()}"
    is_default = origin == variables.default_url
    key_from_shell = variables.key is not None and environment.in_shell(variables.key)
    if key_from_shell and not is_default and not environment.in_shell(variables.url):
        raise _setup(
            f"{variables.key} comes from your shell and {variables.url} from .env. The key was "
            "not sent, because someone else's .env could use that to collect it. "
            "Set both in the shell, or both in .env only."
        )

    basic_auth = None
    if user_info:
        pair = unquote(f"{url.username}:{url.password or ''}")
        basic_auth = base64.b64encode(pair.encode(errors="replace")).decode()
    password = url.password or url.username or ""
    tokens = [value for name, value in parse_qsl(url.query) if _SECRET_PARAMETER.search(name)]
    secrets = filter(None, [key, basic_auth, user_info, password, unquote(password), *tokens])
    return Address(variables, origin, url.path, url.query, key, basic_auth, tuple(secrets))


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _key(variables: Variables, environment: Environment) -> str | None:
    key = environment.get(variables.key) if variables.key else None
    if key is None and variables.key_required:
        raise _setup(f"No API key. Set {variables.key} in the environment or in .env.")
    if key is not None and not (key.isascii() and key.isprintable()):
        raise _setup(f"{variables.key} holds a line break or a non-ASCII character. Copy it again.")
    return key


def _split(written: str, variables: Variables, *, has_key: bool) -> SplitResult:
    """Parse an address, which people often write as a bare host."""
    has_scheme = "://" in written
    url = urlsplit(written if has_scheme else f"http://{written}")
    if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
        raise ValueError
    if re.search(r"[\s\x00-\x1f]", written):
        raise ValueError
    if has_scheme:
        return url
    if has_key and not is_loopback(url.hostname):
        return url._replace(scheme="https")  # never guess plain HTTP for a key
    usual_port = urlsplit(variables.default_url or "").port
    if url.port is None and usual_port:
        return url._replace(netloc=f"{url.netloc}:{usual_port}")
    return url


def _setup(message: str) -> ProviderError:
    return ProviderError(message, Failure.SETUP)
