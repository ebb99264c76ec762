"""Typed settings from the shell and from `.env` in the current folder."""

import os
import re
import secrets
import tempfile
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
from django.core.files import locks

from evaluation.common.digests import short_digest
from evaluation.common.errors import BadSetting
from evaluation.engine.environment import read_environment
from registry.environment import DATABASE_FILE
from registry.inbox.folder import EMBEDDED_INBOX

SWITCHES = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(
    ("0", "false", "no", "off"), False
)


environment = read_environment()


def switch(name: str) -> bool | None:
    value = environment.get(name)
    if value is not None and value.lower() not in SWITCHES:
        raise BadSetting(f"{name} must be true or false, not {value!r}.")
    return None if value is None else SWITCHES[value.lower()]


def items(name: str) -> list[str]:
    return (environment.get(name) or "").replace(",", " ").split()


def origins(name: str) -> list[str]:
    """Reads origins and spells them as browsers do, since no other spelling would match."""
    found = [origin.lower().removesuffix("/") for origin in items(name)]
    for origin in found:
        if not re.fullmatch(r"https?://[^/]+", origin):
            raise BadSetting(f"{name} must look like https://host, not {origin!r}.")
    return found


def networks(name: str) -> list[IPv4Network | IPv6Network]:
    try:
        return [ip_network(item) for item in items(name)]
    except ValueError as error:
        raise BadSetting(f"{name} must look like 127.0.0.1 or 172.16.0.0/12: {error}.") from None


def secret_key(folder: Path) -> str:
    if given := environment.get("EVALREG_SECRET_KEY"):
        return given
    path = folder / "secret_key"
    try:
        if not path.exists():
            _create_secret_key(path)
        return path.read_text().strip()
    except OSError as error:
        raise BadSetting(f"Cannot keep a secret key in EVALREG_HOME: {error}") from error


def _create_secret_key(path: Path) -> None:
    # Processes that start at once must agree on one key. The draft is private from the start,
    # and is renamed only when it is complete.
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
        "NAME": str(folder / DATABASE_FILE),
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
            raise BadSetting(
                "EVALREG_DATABASE_URL must look like postgresql://user:password@host:5432/name "
                "or sqlite:////path/to/file, with special characters percent-encoded."
            ) from None
    if config["ENGINE"].endswith("sqlite3"):
        # Without IMMEDIATE, a transaction that reads and then writes fails instead of waiting.
        options = {"timeout": 30, "transaction_mode": "IMMEDIATE"}
    else:
        options = {"connect_timeout": 5}
    options |= config.get("OPTIONS", {})
    # This one is for Django and not for the driver. A pooler in transaction mode needs it.
    no_cursors = options.pop("disable_server_side_cursors", False)
    if no_cursors not in (True, False):
        raise BadSetting("In EVALREG_DATABASE_URL, disable_server_side_cursors is true or false.")
    return config | {"OPTIONS": options, "DISABLE_SERVER_SIDE_CURSORS": bool(no_cursors)}


def inbox(folder: Path, database: dict[str, Any]) -> Path:
    """Gives each database its own inbox in the home, so a run lands where it was meant to."""
    name = database["NAME"]
    if database["ENGINE"].endswith("sqlite3"):
        name = str(Path(name).resolve())
        if name == str((folder / DATABASE_FILE).resolve()):
            return folder / EMBEDDED_INBOX
    place = [database.get("HOST"), str(database.get("PORT")), name]
    return folder / f"{EMBEDDED_INBOX}-{short_digest(place)}"


def broker_url() -> str:
    url = environment.get("EVALREG_BROKER_URL")
    if url and not _is_redis(url):
        raise BadSetting(
            "EVALREG_BROKER_URL must look like redis://:password@host:6379/0, "
            "with special characters percent-encoded."
        )
    if url and urlsplit(url).scheme == "rediss" and "ssl_cert_reqs" not in urlsplit(url).query:
        # Left to itself, kombu accepts any certificate.
        url += f"{'&' if '?' in url else '?'}ssl_cert_reqs=required"
        url += "" if "ssl_check_hostname" in url else "&ssl_check_hostname=true"
    # The host is unused, but kombu logs a warning without one.
    return url or "filesystem://localhost"


def _is_redis(url: str) -> bool:
    """Checks the address here, because the client's complaint would quote part of the password."""
    try:
        parts = urlsplit(url)
        numbered = parts.port != 0 and re.fullmatch(r"/?\d*", parts.path)
    except ValueError:
        return False
    return bool(parts.scheme in ("redis", "rediss") and parts.hostname and numbered)
