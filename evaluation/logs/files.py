"""Writes what was collected: the cases, their logged replies, and a first suite for them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from evaluation.casefiles import CaseFileError, TextFile, load_document, yamltext
from evaluation.casefiles.documents import jsonl_records
from evaluation.casefiles.problems import refusal
from evaluation.cases.tools import Tool
from evaluation.common.files import replace_files
from evaluation.common.jsontext import dumps
from evaluation.common.sequences import Spool
from evaluation.experiments.settings import MAX_NAME
from evaluation.logs.collecting import Collection
from evaluation.suites.keys import SCHEMA_FILE, SCHEMA_LINE, schema_bytes
from providers.wire.bodies import dig

CRITERION = "Which answer helps the user more, and says nothing that is wrong?"
_IN_ORDER = ("name", "messages", "toolResults", "reference", "checks", "tags", "notes")
_LARGEST_SUITE = 100_000
_PROVIDERS = {"OPENAI": r"(ft:)?(gpt-(?!oss)|chatgpt|o\d)", "ANTHROPIC": "claude", "OLLAMA": ".*:"}


@dataclass
class Written:
    paths: list[Path] = field(default_factory=list)
    suite: Path | None = None
    """The suite of these cases, whether it is new or was there."""
    suite_name: str = ""
    endpoints: bool = False
    """Whether a new suite names endpoints, because its model's provider is not known."""
    cases: int = 0
    """How many cases the file now holds."""
    warnings: list[str] = field(default_factory=list)


def collect_into(
    collection: Collection,
    logs: Sequence[Path],
    into: Path,
    *,
    sample: int | None = None,
    outputs: Path | None = None,
) -> Written:
    """No file changes until every log is read, and then `into` and `outputs` only gain lines."""
    collection.know(_records(into))
    answered = _answered(outputs, into) if outputs else set()
    for log in logs:
        with log.open("rb") as stream:
            collection.read(stream, str(log))
    new = Spool()
    for case in collection.new_cases(sample):
        fields = case.as_fields()
        new.append({key: fields[key] for key in _IN_ORDER if key in fields})

    def added() -> Iterator[dict[str, Any]]:
        return (new[place] for place in range(collection.tally.added))

    written = Written(cases=sum(1 for _ in _records(into)) + collection.tally.added)
    files: dict[Path, bytes | Iterable[bytes]] = {}
    if outputs:
        lacking = (c for c in chain(_records(into), added()) if str(c.get("name")) not in answered)
        files[outputs] = chain(_old_lines(outputs), _lines(_outputs(lacking, written)))
    if collection.tally.added:
        files[into] = chain(_old_lines(into), _lines(added()))
    files |= _beside(collection, into, written)
    replace_files(files)
    written.paths = [path for path in files if path.name != SCHEMA_FILE]
    return written


def _records(into: Path) -> Iterator[dict[str, Any]]:
    if into.exists():
        for line, record in jsonl_records(TextFile(into.open("rb"), str(into))):
            if not isinstance(record, dict) or not any(map(_is_input, record)):
                raise refusal(str(into), "This is not a case. Collect into a new file.", line)
            yield record


def _answered(outputs: Path, into: Path) -> set[str]:
    """The names of the cases that have a line in the outputs."""
    names = set()
    if outputs.exists():
        for line, record in jsonl_records(TextFile(outputs.open("rb"), str(outputs))):
            if not (into.exists() and isinstance(name := dig(record, "caseName"), str)):
                fault = f"This is no answer to a case of {into}. Remove the file, or name another."
                raise refusal(str(outputs), fault, line)
            names.add(name)
    return names


def _is_input(key: str) -> bool:
    return key in ("name", "messages") or key.startswith("input")


def _old_lines(path: Path) -> Iterator[bytes]:
    if path.exists():
        lines = TextFile(path.open("rb"), str(path)).lines()
        yield from (line.removesuffix("\n").encode() + b"\n" for line in lines if line)


def _lines(records: Iterable[dict[str, Any]]) -> Iterator[bytes]:
    return (f"{dumps(record)}\n".encode() for record in records)


def _outputs(cases: Iterable[dict[str, Any]], written: Written) -> Iterator[dict[str, Any]]:
    lacking = 0
    for case in (case for case in cases if case.get("enabled") is not False):
        if (logged := dig(case, "reference", "logged")) is None or "name" not in case:
            lacking += 1
        else:
            calls = case["reference"].get("loggedCalls")
            line = {"caseName": case["name"], "rawOutput": logged}
            yield line | {"toolCalls": calls} if calls else line
    if lacking:
        written.warnings.append(
            f"{lacking:,} of the cases have no logged reply. Add a line for each to the outputs, "
            "or make the first baseline with your model."
        )


def _beside(collection: Collection, into: Path, written: Written) -> dict[Path, bytes]:
    """The system text, the tools and the suite, where those files are not there already."""
    files: dict[Path, bytes] = {}
    system_file, tools_file = into.with_suffix(".system.txt"), into.with_suffix(".tools.json")
    if not system_file.exists() and (system := collection.system_text()).strip():
        files[system_file] = system.encode()
    if collection.tools and not tools_file.exists() and (tools := _tools(collection, written)):
        files[tools_file] = ("[\n" + ",\n".join(map(dumps, tools)) + "\n]\n").encode()
    written.suite, written.suite_name = _suite_of(into)
    free = (into.with_name(name) for name in ("suite.yaml", f"{into.stem}.suite.yaml"))
    if not written.suite and (path := next((p for p in free if not p.exists()), None)):
        named = {"systemPromptFile": system_file, "tools": tools_file}
        keys = {key: file.name for key, file in named.items() if file in files or file.exists()}
        written.suite, files[path] = path, _suite(collection, into, keys, written).encode()
        files[into.with_name(SCHEMA_FILE)] = schema_bytes()
    return files


def _tools(collection: Collection, written: Written) -> list[dict[str, Any]]:
    tools, undefined = [], []
    for name, logged in collection.redacted(collection.tools).items():
        tool = {k: v for k, v in (logged or {}).items() if k in ("description", "parameters")}
        if not tool or Tool.fault_list({"name": name, **tool}):
            tool = {"parameters": {"type": "object"}}
            undefined.append(name)
        if not Tool.fault_list({"name": name}):
            tools.append({"name": name, **tool})
    if undefined:
        written.warnings.append(
            f"The log does not define the tools {', '.join(undefined[:10])}. Give each its "
            "description and parameters in the file of tools before a model is asked."
        )
    return tools


def _suite_of(into: Path) -> tuple[Path | None, str]:
    """Looks beside the cases, in the folder above, and in the current one."""
    folders = dict.fromkeys([into.parent, into.parent.parent, Path()])
    patterns = ("*.yaml", "*.yml", "*.json")
    for path in (p for folder in folders for each in patterns for p in sorted(folder.glob(each))):
        with suppress(CaseFileError, OSError):
            if path.stat().st_size < _LARGEST_SUITE:
                suite = load_document(path.read_bytes(), filename=str(path))
                if isinstance(cases := dig(suite, "cases"), str):
                    pattern = path.parent / cases
                    if into.resolve().match(str(pattern.resolve())):
                        return path, str(suite.get("name"))
    return None, ""


def _suite(collection: Collection, into: Path, keys: dict[str, str], written: Written) -> str:
    model = next((name for name, _ in collection.models.most_common() if name), "")
    model = collection.redacted(model)[:MAX_NAME] or "your-model"
    provider = next((name for name, form in _PROVIDERS.items() if re.match(form, model)), None)
    written.endpoints = provider is None
    stem = re.sub(r"[^A-Za-z0-9_]+", "-", into.stem).strip("-")[:100]
    written.suite_name = "logged" if stem in ("", "cases") else stem

    def served(endpoint: str) -> dict[str, str]:
        where = {"provider": "OPENAI_COMPATIBLE", "endpoint": endpoint}
        return ({"provider": provider} if provider else where) | {"modelName": model}

    parts = {
        "": {"name": written.suite_name, "cases": into.name, **keys},
        "The model under test. This is a guess from the log.": served("model"),
        "The judge compares each answer with the baseline's. Name your strongest model.": {
            "judge": served("judge"),
            "pairwise": {"criterion": CRITERION},
        },
    }
    texts = (f"\n# {note}\n" * bool(note) + yamltext.dump(part) for note, part in parts.items())
    return SCHEMA_LINE + "".join(texts)
