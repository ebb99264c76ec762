"""Writes the parts of the manual's reference that come from the code. `make docs` runs it.

A page marks such a part with `<!-- begin NAME -->` and `<!-- end NAME -->`. The prose around the
marks is left as it is.
"""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import click

from registry.cli import evalreg

REFERENCE = Path(__file__).parents[1] / "docs" / "reference"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows]
    return "\n".join(["| " + " | ".join(header) + " |", "|---" * len(header) + "|", *lines])


def subcommands(context: click.Context) -> Iterator[click.Context]:
    """Yields the context of every command below this one, each before its own subcommands."""
    group = context.command
    if not isinstance(group, click.Group):
        return
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if command and not command.hidden:
            inner = click.Context(command, parent=context, info_name=name)
            yield inner
            yield from subcommands(inner)


def command_section(context: click.Context) -> str:
    command, path = context.command, context.command_path
    usage = " ".join([path, *command.collect_usage_pieces(context)])
    parts = [f"## {path}", f"```text\n{usage}\n```", inspect.cleandoc(command.help or "")]
    options = [
        (f"`{record[0]}`", " ".join(record[1].split()))
        for parameter in command.params
        if isinstance(parameter, click.Option) and (record := parameter.get_help_record(context))
    ]
    if options:
        parts.append(table(("Option", "Effect"), options))
    return "\n\n".join(parts)


def commands() -> str:
    root = click.Context(evalreg, info_name="evalreg")
    return "\n\n".join(map(command_section, [root, *subcommands(root)]))


# Each row has a page, the name of a marked part of it, and the function that writes that part.
PARTS: list[tuple[str, str, Callable[[], str]]] = [
    ("commands.md", "commands", commands),
]


def filled(text: str, name: str, content: str) -> str:
    found = re.search(rf"(?s)<!-- begin {name} -->\n(.*?)<!-- end {name} -->", text)
    if not found:
        raise ValueError(f"The page has no part that is marked {name!r}.")
    return f"{text[: found.start(1)]}\n{content}\n\n{text[found.end(1) :]}"


def pages() -> dict[Path, str]:
    """Returns the text that each page with a generated part should have."""
    texts: dict[Path, str] = {}
    for file, name, write in PARTS:
        page = REFERENCE / file
        texts[page] = filled(texts.get(page) or page.read_text(encoding="utf-8"), name, write())
    return texts


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, encoding="utf-8")
