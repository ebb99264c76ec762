"""Writes the parts of the manual's reference that come from the code. `make docs` runs it.

A page marks such a part with `<!-- begin NAME -->` and `<!-- end NAME -->`. The prose around the
marks is left as it is.
"""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import click

from evaluation.calibration.labels import Label
from evaluation.cases.case import FIELDS
from evaluation.checks import CHECK_TYPES
from evaluation.checks.custom import CustomCheck, ReferringSpec
from evaluation.common.specs import Field, fields_of
from evaluation.common.values import as_text
from evaluation.experiments.settings import AUTO_BY_DEFAULT
from evaluation.suites.keys import KEYS, SuiteKeys
from registry.cli import evalreg

REFERENCE = Path(__file__).parents[1] / "docs" / "reference"

# Where the manual says more about a key or a type of check.
SUITE_LINKS = {
    "cases": "case-files.md",
    "extends": "#sharing-settings-between-suites",
    "columns": "case-files.md#mapping-someone-elses-table",
    "checks": "checks.md",
    "judge": "checks.md#judge",
    "userModel": "conversations.md#a-simulated-user",
    "pairwise": "../concepts/pairwise.md",
    "concurrency": "providers.md#calls-at-a-time",
    "repeats": "../guides/varying-answers.md",
    "gate": "../concepts/statistics.md",
    "promptMode": "prompts.md",
    "tools": "conversations.md#tools",
    "provider": "providers.md",
    "runConfig": "providers.md#model-settings",
    "function": "python.md",
    "command": "observing.md#a-program-in-any-language",
    "observe": "observing.md",
    "pricing": "metrics.md#tokens-latency-and-cost",
    "thresholds": "metrics.md#thresholds",
}
CASE_LINKS = {
    "name": "case-files.md#generated-names",
    "expectedOutput": "#expected-fields",
    "requiredFacts": "#required-facts-and-forbidden-claims",
    "scoringRules": "#scoring-rules",
    "checks": "checks.md",
    "reference": "checks.md#taking-the-value-from-a-reference",
    "messages": "conversations.md#messages",
    "toolResults": "conversations.md#tool-results",
    "tags": "metrics.md",
    "attachments": "attachments.md",
    "tools": "conversations.md#tools",
    "user": "conversations.md#a-simulated-user",
}
CHECK_LINKS = {
    **{name: f"#{name.lower()}" for name in ("regex", "jsonSchema", "finalAnswer", "set", "judge")},
    "records": "grades.md#records",
    "date": "#date",
    "contains": "phrases.md",
    "toolCalls": "conversations.md#checking-the-calls",
    "python": "python.md",
    "valueFrom": "#taking-the-value-from-a-reference",
    "metric": "metrics.md",
    "critical": "../concepts/scoring.md#critical-checks",
}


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


def named(key: str, links: Mapping[str, str]) -> str:
    return f"[`{key}`]({links[key]})" if key in links else f"`{key}`"


def takes(field: Field) -> str:
    if field.choices:
        *others, last = (f"`{choice}`" for choice in field.choices)
        return f"{', '.join(others)} or {last}" if others else last
    return field.expected


def default(field: Field) -> str:
    if field.key == "concurrency":
        return f"`auto` for {', '.join(f'`{name}`' for name in AUTO_BY_DEFAULT)}; otherwise `1`"
    if field.required:
        return "required"
    return "" if field.default in (None, "", [], {}) else f"`{as_text(field.default)}`"


def key_table(fields: Iterable[Field], links: Mapping[str, str]) -> str:
    rows = ((named(f.key, links), f.about.description, takes(f), default(f)) for f in fields)
    return table(("Key", "Meaning", "Takes", "Default"), rows)


def suite_keys() -> str:
    return key_table((fields_of(SuiteKeys) | KEYS).values(), SUITE_LINKS)


def case_fields() -> str:
    rows = ((named(f.key, CASE_LINKS), f.about.description, takes(f)) for f in FIELDS.values())
    return table(("Field", "Meaning", "Takes"), rows)


def check_keys() -> str:
    fields = fields_of(ReferringSpec)
    return key_table((fields[key] for key in fields if key not in ("type", "value")), CHECK_LINKS)


def own_keys(kind: type[CustomCheck]) -> Iterator[str]:
    for key, field in fields_of(kind.Spec).items():
        is_value = key == kind.value_key
        if is_value or key not in fields_of(ReferringSpec):
            unless = "" if is_value or not default(field) else f"; {default(field)}"
            unless += " by default" if unless and not field.required else ""
            yield f"`{key}` ({takes(field)}{unless}): {field.about.description}"


def check_types() -> str:
    rows = (
        (named(name, CHECK_LINKS), kind.Spec.__doc__, "<br>".join(own_keys(kind)))
        for name, kind in CHECK_TYPES.items()
    )
    return table(("Type", "When it holds", "Its keys"), rows)


# Each row has a page, the name of a marked part of it, and the function that writes that part.
PARTS: list[tuple[str, str, Callable[[], str]]] = [
    ("commands.md", "commands", commands),
    ("suite.md", "suite-keys", suite_keys),
    ("cases.md", "case-fields", case_fields),
    ("calibration.md", "label-keys", lambda: key_table(fields_of(Label).values(), {})),
    ("checks.md", "check-types", check_types),
    ("checks.md", "check-keys", check_keys),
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
