"""The variables that a run reads."""

import os
from collections.abc import Mapping
from pathlib import Path

from evaluation.common.errors import BadSetting
from providers import Environment

COMPOSE = "EVALREG_COMPOSE_"


def read_environment() -> Environment:
    """The shell's variables, and those of `.env` in the current folder."""
    shell, values = dict(os.environ), _read_dotenv(Path(".env"))
    # Compose puts its .env into the container's environment. It also passes these few variables
    # as it sees them, which is the shell's value first, so their sources can be told apart.
    for name in [name.removeprefix(COMPOSE) for name in shell if name.startswith(COMPOSE)]:
        seen, values[name] = shell[COMPOSE + name], shell.pop(name, "")
        if seen != values[name]:
            shell[name] = seen
    return Environment(shell=shell, dotenv={k: v for k, v in values.items() if v})


def application_environment(shell: Mapping[str, str], folder: Path) -> Environment:
    """Adds the `.env` that an application in `folder` would load, which is the nearest one.

    Loading it sets only what is unset, so it would not undo the observer's addresses. The observer
    must therefore know the file's own, or it would send a gateway's key to the vendor.
    """
    files = (place / ".env" for place in (folder.resolve(), *folder.resolve().parents, Path()))
    nearest = next(filter(os.path.isfile, files), None)
    return Environment(shell, _read_dotenv(nearest) if nearest else {})


def _read_dotenv(path: Path) -> dict[str, str]:
    if not path.is_file():
        return {}
    import dotenv

    try:
        # Interpolation would let the file copy a key from the shell and send it anywhere.
        values = dotenv.dotenv_values(path, interpolate=False, encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise BadSetting(f"Cannot read {path.resolve()} as UTF-8: {error}") from error
    return {name: value for name, value in values.items() if value}


def seconds(environment: Environment, name: str, default: int) -> int:
    value = environment.get(name) or str(default)
    if not value.isdecimal() or not 1 <= int(value) <= 86_400:
        raise BadSetting(f"{name} must be 1 to 86400 seconds, not {value!r}.")
    return int(value)


def stall_seconds(environment: Environment) -> int:
    return seconds(environment, "EVALREG_STALL_SECONDS", 600)
