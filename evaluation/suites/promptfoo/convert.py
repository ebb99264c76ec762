"""A configuration as files: a suite for each provider and prompt."""

import re
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evaluation.casefiles import CaseFileError, yamltext
from evaluation.casefiles.problems import quote, refusal
from evaluation.cases.case import Case
from evaluation.checks import Judge
from evaluation.common.errors import InvalidInput
from evaluation.experiments.settings import MAX_CONCURRENCY
from evaluation.suites.keys import SCHEMA_LINE
from evaluation.suites.plan import plan_new_run
from evaluation.suites.promptfoo.losses import Losses, Unsupported, shaped
from evaluation.suites.promptfoo.models import Model, as_judge, model_of, read_models
from evaluation.suites.promptfoo.nunjucks import document_of
from evaluation.suites.promptfoo.prompts import Prompt, read_prompts
from evaluation.suites.promptfoo.tests import Test, Tests
from evaluation.suites.suite import load_suite

_PARTS = ("prompts", "providers", "targets", "tests")
_KEYS = (
    *("description", *_PARTS, "defaultTest", "evaluateOptions"),
    *("assertionTemplates", "definitions", "$schema"),
)
_NO_BEARING = (
    *("outputPath", "sharing", "writeLatestResults", "tags", "metadata"),
    *("cache", "showProgressBar", "silent"),
)
_ALWAYS = (
    "Checks read the answer trimmed, and without reasoning such as a <think> block. So 'yes' "
    "equals 'yes' and a line break, and a forbidden word in the reasoning passes.",
    "Phrases and patterns also match what a JSON escape such as \\u00e9 stands for, and accents "
    "however they are composed. A not- form also sees through invisible and look-alike characters.",
    "A blank, refused or cut-off answer fails, whatever the checks.",
    "An unquoted 007, +44, .5 or 2026-01-05 in YAML stays as it is written, where promptfoo makes "
    "it a number or a date. A file's line ends become line feeds.",
)
_NO_MODEL = Model("", {"provider": "MANUAL", "modelName": "unnamed"})
_EVERY_CASE_PASSES = """
# As in promptfoo, any failed case fails the run. Remove this to gate only on the baseline.
thresholds:
- {metric: passRate, min: 1}
"""


@dataclass(frozen=True)
class Conversion:
    files: dict[str, bytes]
    suites: list[str]
    record: str
    """The name of the file that lists the losses."""
    losses: Losses
    has_model: bool
    """Without a model the suites are MANUAL, so that the prompts and cases are not lost."""


def convert(path: Path) -> Conversion:
    """Writes nothing. Raises CaseFileError or OSError for a file that cannot be read."""
    config = document_of(path) if path.suffix.lower() in (".yaml", ".yml", ".json") else None
    if not isinstance(config, dict) or sum(bool(config.get(key)) for key in _PARTS) < 2:
        fault = (
            "This is not a promptfoo configuration in YAML or JSON, "
            "which has at least two of prompts, providers and tests."
        )
        raise refusal(str(path), fault)
    losses, folder = Losses(), path.parent
    for difference in _ALWAYS:
        losses.differences.add(difference)
    _other_keys(config, _KEYS, "the configuration", losses)
    models = read_models(config.get("providers") or config.get("targets") or [], folder, losses)
    prompts = read_prompts(config.get("prompts") or "{{prompt}}", folder, losses)
    tests, judge = _tests(config, folder, losses, models)
    shared = judge | _counts(config, losses)

    name = _slug(config.get("description")) or "promptfoo"
    files, by_prompt = dict[str, str](), {}
    for part, prompt in zip(_parts(each.label for each in prompts), prompts, strict=True):
        if fields := _prompt_and_cases(name + part, prompt, tests, files, losses):
            by_prompt[part] = fields
    record, suites = f"{name}.conversion.txt", []
    lacks = "leaves parts out" if losses.left_out else "differs a little"
    heading = f"{SCHEMA_LINE}# Converted from promptfoo. It {lacks}: see {record}.\n"
    targets = models or [_NO_MODEL]
    for model_part, model in zip(_parts(each.label for each in targets), targets, strict=True):
        for part, fields in by_prompt.items():
            suite = {"name": name + part + model_part, **model.fields, **shared, **fields}
            suites.append(f"{suite['name']}.yaml")
            files[suites[-1]] = heading + yamltext.dump(suite) + _EVERY_CASE_PASSES
    files[record] = _record(losses)
    contents = {file: text.encode(errors="backslashreplace") for file, text in files.items()}
    _try_out(path, contents, suites)
    return Conversion(contents, suites, record, losses, has_model=bool(models))


def _other_keys(given: dict[str, Any], known: Iterable[str], place: str, losses: Losses) -> None:
    losses.other_keys(given, (*known, *_NO_BEARING), place)
    for key in filter(given.__contains__, _NO_BEARING):
        losses.differences.add("A key that bears on no result is not kept.", quote(key))


def _tests(
    config: dict[str, Any], folder: Path, losses: Losses, models: list[Model]
) -> tuple[list[Test], dict[str, Any]]:
    """Reads the tests and the suite's judge. With no judge, the tests lose their judge checks."""
    reader, tests = Tests(config, folder, losses), []
    with losses.leaving_out("Every test", "defaultTest"):
        tests = reader.read()
    lists = [each for test in tests for each in (test.default_checks, test.fields["checks"])]
    if not any(check["type"] == Judge.type for checks in lists for check in checks):
        return tests, {}
    with losses.leaving_out("The grader and every assertion for it", "the grader"):
        if reader.graders:
            judge = model_of(reader.graders[0], folder, losses, "the grader").fields
        elif models:
            judge = as_judge(models[0])
        else:
            raise Unsupported("None is named. Give one in defaultTest.options.provider.")
        return tests, {"judge": judge}
    for checks in lists:
        checks[:] = [check for check in checks if check["type"] != Judge.type]
    return tests, {}


def _counts(config: dict[str, Any], losses: Losses) -> dict[str, Any]:
    options = {}
    with losses.leaving_out("The key 'evaluateOptions'", "the configuration"):
        options = shaped(config.get("evaluateOptions"), dict, "It")
    _other_keys(options, ("maxConcurrency", "repeat"), "evaluateOptions", losses)
    repeats = {"repeats": options["repeat"]} if options.get("repeat") else {}
    concurrency = options.get("maxConcurrency") or 4
    if type(concurrency) is int and concurrency > MAX_CONCURRENCY:
        concurrency = MAX_CONCURRENCY
        losses.differences.add(f"At most {concurrency} calls are made at a time.", "maxConcurrency")
    return {"concurrency": concurrency} | repeats


def _prompt_and_cases(
    name: str, prompt: Prompt, tests: list[Test], files: dict[str, str], losses: Losses
) -> dict[str, Any] | None:
    """Adds a prompt's files to `files`, and returns its suite's keys, or None if it has no case."""
    first = tests[0].default_checks if tests else []
    shared = [check for check in first if all(check in test.default_checks for test in tests)]
    cases, affixes = [], prompt.affixes(tests)
    for test in tests:
        with losses.leaving_out("The test", test.place):
            own = [c for c in test.default_checks if c not in shared] + test.fields["checks"]
            case = {"name": None} | prompt.case_fields(test, affixes, losses) | test.fields
            case = {key: value for key, value in (case | {"checks": own}).items() if value}
            try:
                Case.from_fields({"name": "unnamed"} | case | {"checks": own + shared})
            except InvalidInput as error:
                raise Unsupported(str(error)) from None
            cases.append(case)
    if not cases:
        return None
    fields = prompt.suite_fields(tests)
    if "promptText" in fields:
        files[f"{name}.prompt.txt"] = fields.pop("promptText")
        fields = {"promptFile": f"{name}.prompt.txt"} | fields
    text = yamltext.dump(cases)
    file = next((each for each in files if files[each] == text), f"{name}.cases.yaml")
    files[file] = text
    return fields | {"outputFormat": "TEXT", "cases": file} | ({"checks": shared} if shared else {})


def _slug(label: Any) -> str:
    return "-".join(re.findall("[a-z0-9]+", str(label or "").lower()))[:28].rstrip("-")


def _parts(labels: Iterable[str]) -> list[str]:
    """Gives each label's part of a suite's name: none if it is alone, and a number if need be."""
    slugs = list(map(_slug, labels))
    if len(slugs) == 1:
        return [""]
    apart = all(slugs) and len(set(slugs)) == len(slugs)
    return [f"_{slug}" if apart else f"_{slug}{n}" for n, slug in enumerate(slugs, 1)]


def _record(losses: Losses) -> str:
    parts = {"Left out": losses.left_out, "Differences from promptfoo": losses.differences}
    return "\n".join(f"{title}:\n{each.text() or '* Nothing.'}\n" for title, each in parts.items())


def _try_out(source: Path, files: dict[str, bytes], suites: list[str]) -> None:
    """Loads each suite, so that none is written which `evalreg run` would refuse."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        for name in suites:
            try:
                plan_new_run(load_suite(Path(folder, name)), tool_version="")
            except CaseFileError as error:
                about = f"The suite {name}, converted from {source},"
                raise CaseFileError(about, error.problems, error.unit) from None
