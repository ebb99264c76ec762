"""The variables that a run reads."""

import os
from pathlib import Path

from evaluation.common.errors import BadSetting
from providers import Environment

COMPOSE = "EVALREG_COMPOSE_"


def read_environment() -> Environment:
    """The shell's variables, and those of `.env` in the current folder."""
    path, values = Path(".env"), {}
    if path.is_file():
        import dotenv

        try:
            # Interpolation would let the file copy a key from the shell and send it anywhere.
            values = dotenv.dotenv_values(path, interpolate=False, encoding="utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise BadSetting(f"Cannot read {path.resolve()} as UTF-8: {error}") from error
    shell = dict(os.environ)
    # Compose puts its .env into the container's environment. It also passes these few variables
    # as it sees them, which is the shell's value first, so their sources can be told apart.
    for name in [name.removeprefix(COMPOSE) for name in shell if name.startswith(COMPOSE)]:
        seen, values[name] = shell[COMPOSE + name], shell.pop(name, "")
        if seen != values[name]:
            shell[name] = seen
    return Environment(shell=shell, dotenv={k: v for k, v in values.items() if v})


def seconds(environment: Environment, name: str, default: int) -> int:
    value = environment.get(name) or str(default)
    if not value.isdecimal() or not 1 <= int(value) <= 86_400:
        raise BadSetting(f"{name} must be 1 to 86400 seconds, not {value!r}.")
    return int(value)


def stall_seconds(environment: Environment) -> int:
    return seconds(environment, "EVALREG_STALL_SECONDS", 600)
