"""The errors that a user can correct, and help in wording them."""

import difflib
from collections.abc import Iterable, Mapping, Sequence


class InvalidInput(ValueError):
    """Every fault found, keyed by the API's field names, so that one round trip fixes them all."""

    def __init__(self, fields: Mapping[str, Sequence[str]]) -> None:
        self.fields = {name: list(messages) for name, messages in fields.items()}
        super().__init__(self.fields)

    def __str__(self) -> str:
        return " ".join(
            f"{name}: {message}" for name, messages in self.fields.items() for message in messages
        )


class BadSetting(Exception):
    """A variable of the environment that cannot be used. The message names it."""


class KeyFault(str):
    """A message about one key inside a field. It reads as `key: message`, and keeps both."""

    key: str
    message: str

    def __new__(cls, key: str, message: str) -> "KeyFault":
        fault = super().__new__(cls, f"{key}: {message}")
        fault.key, fault.message = key, message
        return fault

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return KeyFault, (self.key, self.message)


def suggest(name: str, known: Iterable[str], *, cutoff: float = 0.6) -> str:
    """A sentence to append to an "unknown name" message, or "" when nothing is close."""
    spellings = {_bare(option): option for option in known}
    given = _bare(name[:200])
    nearest = difflib.get_close_matches(given, spellings, n=2, cutoff=cutoff)
    # People cut a name short more often than they drop its start.
    nearest.sort(key=lambda option: option.endswith(given) and not option.startswith(given))
    return f" Did you mean '{spellings[nearest[0]]}'?" if nearest else ""


def _bare(name: str) -> str:
    return name.casefold().replace("_", "").replace("-", "")
