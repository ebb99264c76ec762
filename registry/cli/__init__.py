"""The `evalreg` command. Each subcommand has a module, which is imported when it is invoked.

Django and the services are imported inside each command: `--help` stays quick, and a
command that needs no database never opens one.
"""

from collections.abc import Iterator, Mapping
from importlib import import_module

import click

from registry import __version__
from registry.cli.base import Commands

NAMES = (
    *("init", "run", "approve", "refresh", "matrix", "compare", "blame", "rescore", "view"),
    "collect",
    *("push", "pull", "import", "serve", "worker", "token", "ingest", "prune", "manage"),
    *("calibrate", "coverage"),
)


class _Subcommands(Mapping[str, click.Command]):
    """Finds each subcommand in the module of its name, as the function of that name."""

    def __getitem__(self, name: str) -> click.Command:
        if name not in NAMES:
            raise KeyError(name)
        module = "import_cases" if name == "import" else name
        return getattr(import_module(f"{__name__}.{module}"), module)

    def __iter__(self) -> Iterator[str]:
        return iter(NAMES)

    def __len__(self) -> int:
        return len(NAMES)


@click.group(
    cls=Commands, commands=_Subcommands(), context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(__version__)
def evalreg() -> None:
    """A regression gate for LLM prompts and models."""
