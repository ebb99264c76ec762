"""Where calls go and with which key, as the operator's environment says."""

import base64
import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from providers.contract import Environment, Failure, ProviderError

_SECRET_PARAMETER = re.compile(r"key(?!word)|token|secret|password|auth(?!ors?$)|^sig|^code$", re.I)
_HEADER = re.compile(r"([A-Za-z0-9!#$%&'*+.^_`|~-]+):[ \t]*([ -~]+)")
_OUR_HEADERS = ("host", "content-length", "transfer-encoding")


@dataclass(frozen=True)
class Variables:
    """The names of the variables that hold an address and its key."""

    url: str
    key: str | None = None
    default_url: str | None = None
    key_required: bool = False
    server_url: str | None = None
    """The variable that the server itself listens by, which is used when `url` is unset."""
    headers: str | None = None
    path: str | None = None

    @classmethod
    def of_endpoint(cls, name: str) -> "Variables":
        prefix = f"EVALREG_ENDPOINT_{name.upper().replace('-', '_')}"
        return cls(
            f"{prefix}_URL", f"{prefix}_KEY", headers=f"{prefix}_HEADERS", path=f"{prefix}_PATH"
        )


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
    headers: Mapping[str, str] = field(repr=False)
    exact_path: str | None = field(repr=False)
    """Where to post, in place of the path that the dialect would make."""

    def url(self, path: str) -> str:
        return self.origin + path + (f"?{self.query}" if self.query else "")


def resolve(variables: Variables, environment: Environment) -> Address:
    """Read and check an address and its key. Every fault is a SETUP error."""
    written = environment.get(variables.url)
    if not written and variables.server_url and (host := environment.get(variables.server_url)):
        variables, written = replace(variables, url=variables.server_url), _reachable(host)
    written = written or variables.default_url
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
    headers, exact = _headers(variables, environment), _exact_path(variables, environment)
    query = "&".join(filter(None, [url.query, exact and exact.query]))
    basic_auth = None
    if user_info:
        pair = unquote(f"{url.username}:{url.password or ''}")
        basic_auth = base64.b64encode(pair.encode(errors="replace")).decode()
    password = url.password or url.username or ""
    tokens = secrets_in_query(query)
    secrets = [*filter(None, [key, basic_auth, user_info, password, unquote(password), *tokens])]
    # A header's last word is the secret of "Bearer …".
    secrets += [part for value in headers.values() for part in (value, value.split()[-1])]
    holders = [variables.key, variables.headers, variables.url if user_info or tokens else None]
    is_moved = origin != variables.default_url
    steering = [variables.path, variables.headers, variables.url if is_moved else None]
    _keep_sources_apart(environment, holders, steering)
    path = exact.path if exact else None
    return Address(
        variables, origin, url.path, query, key, basic_auth, tuple(secrets), headers, path
    )


def secrets_in_query(query: str) -> list[str]:
    return [value for name, value in parse_qsl(query) if _SECRET_PARAMETER.search(name)]


def _keep_sources_apart(
    environment: Environment, holders: list[str | None], steering: list[str | None]
) -> None:
    """`holders` name variables with secrets, and `steering` those that say where calls go."""
    secret = next((name for name in holders if name and environment.in_shell(name)), None)
    for name in filter(None, steering if secret else ()):
        if environment.get(name) and not environment.in_shell(name):
            raise _setup(
                f"{secret} comes from your shell and {name} from .env. The key was "
                "not sent, because someone else's .env could use that to collect it. "
                "Set both in the shell, or both in .env only."
            )


def _headers(variables: Variables, environment: Environment) -> dict[str, str]:
    written = environment.get(variables.headers) if variables.headers else None
    headers = {}
    for number, line in enumerate((written or "").splitlines(), 1):
        header = _HEADER.fullmatch(line.strip())
        if line.strip() and (not header or header[1].lower() in _OUR_HEADERS):
            raise _setup(
                f"Line {number} of {variables.headers} is not a header that can be sent. "
                "Write each on its own line, like api-key: abc123."
            )
        if header:
            headers[header[1]] = header[2]
    return headers


def _exact_path(variables: Variables, environment: Environment) -> SplitResult | None:
    written = environment.get(variables.path) if variables.path else None
    if written and not re.fullmatch(r"/(?!/)[!-~]*", written):
        raise _setup(f"{variables.path} is not a path. Write it like /chat/completions.")
    return urlsplit(written) if written else None


def _reachable(host: str) -> str:
    """A server that listens on every address, or on a bare port, is on this machine."""
    return re.sub(
        r"^(\w+://)?(?:(?:0\.0\.0\.0|\[::\])(?=[:/]|$)|(?=:\d+$))", r"\g<1>127.0.0.1", host
    )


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
