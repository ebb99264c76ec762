"""The variables that hold addresses and keys."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Environment:
    """The shell and the `.env` file, kept apart because the file may be someone else's."""

    shell: Mapping[str, str] = field(repr=False)
    dotenv: Mapping[str, str] = field(repr=False)

    def get(self, name: str) -> str | None:
        """The shell's value, or else the file's. A blank value counts as unset."""
        return _value(self.shell, name) or _value(self.dotenv, name)

    def in_shell(self, name: str) -> bool:
        return _value(self.shell, name) is not None


def _value(variables: Mapping[str, str], name: str) -> str | None:
    return (variables.get(name) or "").strip() or None
