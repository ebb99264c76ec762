"""A configuration's prompts, and what each needs of a case to send what promptfoo sends."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evaluation.casefiles import CaseFileError, load_document
from evaluation.casefiles.problems import quote
from evaluation.suites.promptfoo.losses import Losses, Unsupported, shaped
from evaluation.suites.promptfoo.nunjucks import (
    DOCUMENTS,
    Template,
    document_of,
    files_of,
    loaded,
    names_a_file,
    text_of,
)
from evaluation.suites.promptfoo.tests import Test

_BARE_PATH = re.compile(r"[^\n{]*\.(?:txt|md|j2|jsonl?|ya?ml|csv|py|[cm]?[jt]s)(?::\w+)?")
_FROM_ELSEWHERE = re.compile(r"exec:|(?:portkey|langfuse|helicone)://")
_CHAT = re.compile(r'\s*(?:- role:|\[\s*\{(?:\s*"|%))')
_SEPARATOR = re.compile(r"(?m)^[ \t]*---[ \t]*$")
_AFFIXES = {"prefix": "{{prompt prefix}}", "suffix": "{{prompt suffix}}"}  # no var has a space


@dataclass(frozen=True)
class Prompt:
    label: str
    turns: list[tuple[str, Template]]
    is_chat: bool

    @property
    def _system(self) -> Template | None:
        return self.turns[0][1] if self.turns[0][0] == "system" else None

    @property
    def _is_template(self) -> bool:
        """A suite's template needs a placeholder. With none, the last turn is the case's too."""
        return bool(self.turns[-1][1].paths or (self._system and self._system.paths))

    def suite_fields(self, tests: list[Test]) -> dict[str, Any]:
        system = {"systemPrompt": self._system.in_our_syntax()} if self._system else {}
        if self._system and any(role in ("system", "developer") for role, _ in self.turns[1:]):
            system["systemFrom"] = "BOTH"
        if not self._is_template:
            return system | {"systemPrompt": self._system.fill({})} if self._system else {}
        used = self.affixes(tests)
        before, after = (text if key in used else "" for key, text in _AFFIXES.items())
        text = before + self.turns[-1][1].in_our_syntax() + after
        return {"promptText": text, "promptMode": "TEMPLATE", **system}

    def affixes(self, tests: list[Test]) -> list[str]:
        return [k for k in _AFFIXES if not self.is_chat and any(k in t.affixes for t in tests)]

    def case_fields(self, test: Test, affixes: list[str], losses: Losses) -> dict[str, Any]:
        if test.affixes and self.is_chat:
            raise Unsupported("A prefix or a suffix cannot go around a chat.")
        variables, last = test.variables, self.turns[-1][1]
        turns = [{"role": role, "content": text.fill(variables)} for role, text in self.turns]
        before, after = (test.affixes.get(key, "") for key in _AFFIXES)
        turns[-1]["content"] = before + turns[-1]["content"] + after
        if not self.is_chat and _CHAT.match(turns[-1]["content"]):
            raise Unsupported("Its vars make a chat of the prompt. Use the case's messages.")
        for path in (path for _, text in self.turns for path in text.paths):
            if path.steps[0] not in variables:
                difference = f"The var {quote(path.written)} is missing, so the input has it empty."
                losses.differences.add(difference, test.place)
        inputs = {}
        if self._system:
            turns.pop(0)
        if self._is_template:
            turns.pop()
            inputs = (self._system or last).inputs(variables) | last.inputs(variables)
            inputs |= {f"prompt {key}": test.affixes.get(key, "") for key in affixes}
        others = {name: value for name, value in variables.items() if name not in inputs}
        return {"inputPayload": inputs, "messages": turns, "reference": others}


def read_prompts(given: Any, folder: Path, losses: Losses) -> list[Prompt]:
    if isinstance(given, dict):
        given = [{"raw": raw, "label": label} for raw, label in given.items()]
    prompts = []
    for number, entry in enumerate(given if isinstance(given, list) else [given], 1):
        place = f"prompt {number}"
        with losses.leaving_out("The prompt", place):
            fields = entry if isinstance(entry, dict) else {"raw": entry}
            losses.other_keys(fields, ("id", "raw", "label"), place)
            raw = shaped(fields.get("raw") or fields.get("id"), str, "It")
            for name, content in _contents(raw, folder):
                with losses.leaving_out("The prompt", name or place):
                    label = fields.get("label") or Path(name).stem or place
                    prompts.append(_prompt(str(label), content, folder))
    return prompts


def _contents(raw: str, folder: Path) -> Iterator[tuple[str, Any]]:
    """Yields each prompt that `raw` holds or names, with the name of its file."""
    if _FROM_ELSEWHERE.match(raw):
        raise Unsupported("It comes from a program or a service.")
    if not (names_a_file(raw) or _BARE_PATH.fullmatch(raw)):
        yield "", raw
        return
    for path in files_of(raw, folder, (".txt", ".md", ".j2", *DOCUMENTS)):
        content: Any = text_of(path)
        if path.suffix.lower() == ".txt":
            parts = list(filter(None, map(str.strip, _SEPARATOR.split(content))))
            yield from ((path.name, part) for part in parts or [""])
            continue
        if path.suffix.lower() in DOCUMENTS:
            with suppress(CaseFileError):  # a template's loop breaks the syntax, and is named later
                content = document_of(path)
        yield path.name, content


def _prompt(label: str, content: Any, folder: Path) -> Prompt:
    if isinstance(content, str) and not content.strip():
        raise Unsupported("It is blank.")
    if isinstance(content, str) and not _CHAT.match(content):
        return Prompt(label, [("user", Template(content))], is_chat=False)
    if isinstance(content, str):
        Template(content)
        try:
            content = load_document(content.encode(), filename="chat.yaml")
        except CaseFileError as error:
            raise Unsupported(error.problems[0].message) from None
    turns = []
    for turn in shaped(content, list, "A chat"):
        if not isinstance(turn, dict) or turn.keys() != {"role", "content"}:
            raise Unsupported("Each turn must have a role and a content, and nothing else.")
        text = shaped(loaded(turn["content"], folder), str, "A turn's content")
        turns.append((turn["role"], Template(text)))
    if not turns or turns[-1][0] != "user":
        raise Unsupported("The last turn must be the user's.")
    return Prompt(label, turns, is_chat=True)
