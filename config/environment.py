"""Typed settings from the shell and from `.env` in the current folder."""

import os
import re
import secrets
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
import dotenv
import platformdirs
from django.core.exceptions import ImproperlyConfigured
from django.core.files import locks

from providers import Environment

SWITCHES = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(
    ("0", "false", "no", "off"), False
)


def _read_dotenv() -> dict[str, str]:
    path = Path(".env")
    try:
        # Interpolation would let the file copy a key from the shell and send it anywhere.
        values = (
            dotenv.dotenv_values(path, interpolate=False, encoding="utf-8-sig")
            if path.is_file()
            else {}
        )
    except (OSError, UnicodeError) as error:
        raise ImproperlyConfigured(f"Cannot read {path.resolve()} as UTF-8: {error}") from error
    return {name: value for name, value in values.items() if value}


environment = Environment(shell=dict(os.environ), dotenv=_read_dotenv())


def switch(name: str) -> bool | None:
    value = environment.get(name)
    if value is not None and value.lower() not in SWITCHES:
        raise ImproperlyConfigured(f"{name} must be true or false, not {value!r}.")
    return None if value is None else SWITCHES[value.lower()]


def seconds(name: str, default: int) -> int:
    value = environment.get(name) or str(default)
    if not value.isdecimal() or not 1 <= int(value) <= 86_400:
        raise ImproperlyConfigured(f"{name} must be 1 to 86400 seconds, not {value!r}.")
    return int(value)


def items(name: str) -> list[str]:
    return (environment.get(name) or "").replace(",", " ").split()


def origins(name: str) -> list[str]:
    """As browsers send them, since any other spelling would never match."""
    found = [origin.lower().removesuffix("/") for origin in items(name)]
    for origin in found:
        if not re.fullmatch(r"https?://[^/]+", origin):
            raise ImproperlyConfigured(f"{name} must look like https://host, not {origin!r}.")
    return found


def home() -> Path:
    given = environment.get("EVALREG_HOME")
    path = Path(given).expanduser() if given else platformdirs.user_data_path("evalreg", False)
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(f"Cannot use {path} as EVALREG_HOME: {error}") from error
    return path.resolve()


def secret_key(folder: Path) -> str:
    if given := environment.get("EVALREG_SECRET_KEY"):
        return given
    path = folder / "secret_key"
    try:
        if not path.exists():
            _create_secret_key(path)
        return path.read_text().strip()
    except OSError as error:
        raise ImproperlyConfigured(f"Cannot keep a secret key in EVALREG_HOME: {error}") from error


def _create_secret_key(path: Path) -> None:
    # Processes that start at once must agree on one key. It is born 0600 and appears whole.
    with open(f"{path}.lock", "ab") as lock:
        locks.lock(lock, locks.LOCK_EX)
        if not path.exists():
            with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
                draft.write(secrets.token_urlsafe(50))
            os.replace(draft.name, path)


def database(folder: Path) -> dict[str, Any]:
    url = environment.get("EVALREG_DATABASE_URL")
    config: dict[str, Any] = {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": str(folder / "registry.sqlite3"),
    }
    if url:
        try:
            if not url.startswith(("postgres://", "postgresql://", "sqlite://")):
                raise ValueError("unsupported database")
            config = dict(dj_database_url.parse(url))
            if config["NAME"] in ("", ":memory:"):
                raise ValueError("nothing would be kept")
        except ValueError:
            # The address is left out of the message because it holds a password.
            raise ImproperlyConfigured(
                "EVALREG_DATABASE_URL must look like postgresql://user:password@host:5432/name "
                "or sqlite:////path/to/file, with special characters percent-encoded."
            ) from None
    if config["ENGINE"].endswith("sqlite3"):
        # Without IMMEDIATE, a transaction that reads and then writes fails instead of waiting.
        options = {"timeout": 30, "transaction_mode": "IMMEDIATE"}
    else:
        options = {"connect_timeout": 5}
    return config | {"OPTIONS": options | config.get("OPTIONS", {})}


def broker_url() -> str:
    url = environment.get("EVALREG_BROKER_URL")
    if url and not _is_redis(url):
        raise ImproperlyConfigured(
            "EVALREG_BROKER_URL must look like redis://:password@host:6379/0, "
            "with special characters percent-encoded."
        )
    # The host is unused, but kombu logs a warning without one.
    return url or "filesystem://localhost"


def _is_redis(url: str) -> bool:
    """Checked here, because the client's own complaint would quote part of the password."""
    try:
        parts = urlsplit(url)
        numbered = parts.port != 0 and re.fullmatch(r"/?\d*", parts.path)
    except ValueError:
        return False
    return bool(parts.scheme in ("redis", "rediss") and parts.hostname and numbered)
