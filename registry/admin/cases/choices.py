"""What each column of a file holds: the choices on the import page, and their defaults."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from evaluation.casefiles.columns import (
    CASE_ID,
    EXPECTED_ANSWER,
    EXPECTED_LABEL,
    IGNORE,
    Headers,
    squash,
)
from evaluation.common.text import clip
from evaluation.common.values import as_text
from registry.models import Workflow

AS_NAMED = "asNamed"
TARGETS = {
    "input": "An input",
    "attachments": "The names of images or PDFs",
    EXPECTED_ANSWER: "The expected answer",
    EXPECTED_LABEL: "The expected label, such as spam",
    "requiredFacts": "Required facts",
    "criticalRequiredFacts": "Critical required facts",
    "forbiddenClaims": "Forbidden claims",
    "criticalForbiddenClaims": "Critical forbidden claims",
    "expected": "A field of a JSON answer",
    "reference": "A reference, with no check",
    "name": "The case's name",
    "tags:list(,)": "Tags, between commas",
    "notes": "Notes",
    "taskType": "The task type",
    "enabled": "Whether it is enabled",
    IGNORE: "Nothing: leave it out",
}
KEYED = ("input", "expected", "reference")
KINDS = {"text": "Text", "number": "Number", "boolean": "Yes or no", "list": "List", "json": "JSON"}
# Only sure guesses are made: a column of answers that the model saw would pass every case.
_INPUTS = ("input", "question", "prompt", "message", "text", "query")
_ANSWERS = ("expectedanswer", "answer", "expected", "correctanswer", "idealanswer", "target")
_OBJECTS = ("reference", "expectedoutput")


class Choice(NamedTuple):
    header: str
    samples: list[str]
    is_known: bool
    is_remembered: bool
    target: str
    """The target is blank until it is chosen."""
    key: str
    kind: str

    @property
    def mapped_to(self) -> str:
        return f"{self.target}.{self.key}:{self.kind}" if self.target in KEYED else self.target

    @property
    def remembered(self) -> dict[str, str]:
        return {"target": self.target, "key": self.key, "kind": self.kind}


def choices(
    columns: Mapping[str, list[Any]], workflow: Workflow, sent: Mapping[str, Any]
) -> Iterator[Choice]:
    """What the page sent for each column, or else the workflow's last choice, or else a guess."""
    headers, prompt = Headers(None, ""), workflow.prompt_versions.order_by("pk").last()
    keys = [".".join(path.steps) for path in prompt.prompt.placeholders] if prompt else []
    placeholders = {squash(key): key for key in keys}
    typed = dict(_sent_choices(sent))
    # A sheet's own Notes or Reference column says nothing about an export's.
    is_export = squash(CASE_ID) in map(squash, columns)
    for header, values in columns.items():
        is_known = headers.is_known(header)
        chosen = {
            "target": _guess(header, values, is_known, placeholders),
            "key": _key(header, placeholders, columns),
            "kind": "text",
        }
        is_remembered = not (is_export and is_known)
        if is_remembered:
            chosen |= (workflow.import_choices or {}).get(squash(header), {})
        chosen |= typed.get(squash(header), {})
        if chosen["target"] not in TARGETS and not (is_known and chosen["target"] == AS_NAMED):
            chosen["target"] = ""
        samples = [clip(as_text(value), 120) for value in values]
        yield Choice(header, samples, is_known, is_remembered, **chosen)


def _sent_choices(sent: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, str]]]:
    """Yields the choices by header, not by place, since another file may have been chosen."""
    for name in sent:
        if column := re.fullmatch(r"(column-\d+)-header", name):
            boxes = {box: sent.get(f"{column[1]}-{box}", "").strip() for box in ("key", "kind")}
            given = {box: value for box, value in boxes.items() if value}
            yield squash(sent[name]), given | {"target": sent.get(f"{column[1]}-target", "")}


def _guess(header: str, values: list[Any], is_known: bool, placeholders: Mapping[str, str]) -> str:
    name = squash(header)
    is_prose = values and not any(as_text(value).lstrip().startswith("{") for value in values)
    if name in _OBJECTS and is_prose:
        return EXPECTED_ANSWER
    if is_known:
        return AS_NAMED
    if name in placeholders or name in _INPUTS:
        return "input"
    return EXPECTED_ANSWER if name in _ANSWERS else ""


def _key(header: str, placeholders: Mapping[str, str], columns: Mapping[str, Any]) -> str:
    if (name := squash(header)) in placeholders:
        return placeholders[name]
    unfilled = placeholders.keys() - set(map(squash, columns))
    if name in _INPUTS and len(unfilled) == 1:
        return placeholders[unfilled.pop()]
    return re.sub(r"\W+", "_", header[:60]).strip("_").lower() or "value"
