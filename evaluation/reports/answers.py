"""The answers that travel beside a report, and files of answers produced elsewhere."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evaluation.casefiles import CaseFileError, Problem, TextFile
from evaluation.casefiles.documents import json_records, jsonl_records
from evaluation.common import jsontext
from evaluation.common.digests import digest, short_digest
from evaluation.common.errors import suggest
from evaluation.common.text import clean_text, clip
from evaluation.reports.report import Report, ReportError


@dataclass(frozen=True, slots=True)
class StoredAnswer:
    """One line of an answers file. An answer produced elsewhere has only the first two fields."""

    case_name: str
    raw_output: str | None = None
    repeat: int | None = None
    request_digest: str | None = None
    """Of the prompt and settings that produced it. It is reused only where they are the same."""
    judge_version: str | None = None
    """Of the judge whose verdicts are among `check_results`."""
    error: str | None = None
    cut_off: bool = False
    refused: bool = False
    latency_ms: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    status: str | None = None
    score: float | None = None
    failure_reasons: list[str] = field(default_factory=list)
    check_results: list[dict[str, Any]] = field(default_factory=list)

    def verdicts(self) -> list[dict[str, Any]]:
        """What the judge decided, so that it need not be asked again."""
        return [
            {
                "question_key": clip(str(check.get("questionKey")), 16),
                "holds": check["holds"],
                "reason": clean_text(str(check.get("judgeReason") or "")) or None,
            }
            for check in self.check_results
            if isinstance(check.get("holds"), bool)
        ]

    def line(self) -> str:
        return jsontext.dumps({key: getattr(self, name) for key, (name, _) in _KEYS.items()}) + "\n"


_KEYS: dict[str, tuple[str, tuple[type, ...]]] = {
    "caseName": ("case_name", (str,)),
    "repeat": ("repeat", (int,)),
    "status": ("status", (str,)),
    "score": ("score", (int, float)),
    "rawOutput": ("raw_output", (str,)),
    "error": ("error", (str,)),
    "cutOff": ("cut_off", (bool,)),
    "refused": ("refused", (bool,)),
    "failureReasons": ("failure_reasons", (list,)),
    "checkResults": ("check_results", (list,)),
    "latencyMs": ("latency_ms", (int,)),
    "inputTokens": ("input_tokens", (int,)),
    "outputTokens": ("output_tokens", (int,)),
    "requestDigest": ("request_digest", (str,)),
    "judgeVersion": ("judge_version", (str,)),
}
_TYPE_NAMES = {str: "a string", int: "a whole number", bool: "true or false", list: "a list"}


def answers_path(report_path: Path) -> Path:
    return report_path.with_name(f"{report_path.stem}.answers.jsonl")


def answers_digest(answers: Iterable[StoredAnswer]) -> str:
    marks = [digest([a.case_name, a.repeat, a.raw_output]) for a in answers]
    return short_digest(sorted(marks))


def load_answers(report: Report, report_path: Path) -> list[StoredAnswer]:
    """The answers of this very report, or a ReportError."""
    path = answers_path(report_path)
    if not path.exists():
        raise ReportError(f"{report_path} has no answers: {path.name} is not beside it.")
    data = path.read_bytes()
    if report.answers_digest is None:
        data = data[: data.rfind(b"\n") + 1]  # a killed run may have left half a line
    answers = [answer for _, answer in read_answers(data, filename=str(path))]
    if report.answers_digest not in (None, answers_digest(answers)):
        raise ReportError(
            f"{path} does not hold the answers of {report_path.name}: it was edited, or belongs "
            "to another report. Restore it, or run the suite again."
        )
    return answers


def read_answers(data: bytes, *, filename: str) -> list[tuple[int, StoredAnswer]]:
    """Reads JSON Lines, or a JSON list, giving each answer with its line number."""
    file = TextFile(data, filename)
    records = list(json_records(file) if file.starts_with("[") else jsonl_records(file))
    problems = [
        Problem(line, key, fault) for line, record in records for key, fault in _faults(record)
    ]
    if problems:
        raise CaseFileError(filename, problems, "line")
    return [(line, _answer(record)) for line, record in records]


def _answer(record: dict[str, Any]) -> StoredAnswer:
    values: dict[str, Any] = {
        _KEYS[key][0]: clean_text(value) if isinstance(value, str) else value
        for key, value in record.items()
        if value is not None
    }
    return StoredAnswer(**values)


def _is_check_result(item: Any) -> bool:
    if not isinstance(item, dict) or not {"expected", "actual"} <= item.keys():
        return False
    flags = [item.get("passed"), item.get("critical")]
    texts = [item.get("type"), item.get("target"), "" if flags[0] else item.get("reason")]
    return all(type(flag) is bool for flag in flags) and all(type(text) is str for text in texts)


_ITEMS: dict[str, Callable[[Any], bool]] = {
    "failureReasons": lambda item: isinstance(item, str),
    "checkResults": _is_check_result,
}


def _faults(record: Any) -> Iterable[tuple[str | None, str]]:
    if not isinstance(record, dict):
        yield None, 'Write an object such as {"caseName": "…", "rawOutput": "…"}.'
        return
    for key, value in record.items():
        if key not in _KEYS:
            advice = suggest(key, _KEYS) or " An answer has caseName and rawOutput."
            yield clip(key), f"Unknown key.{advice}"
        elif value is not None and type(value) not in (kinds := _KEYS[key][1]):
            yield key, f"Must be {_TYPE_NAMES[kinds[0]]}."
        elif type(value) is int and not 0 <= value < 2**63:
            yield key, "Is out of range."
        elif key in _ITEMS and not all(map(_ITEMS[key], value or ())):
            yield key, "Is not as evalreg wrote it. Restore it, or remove the key."
    if record.get("caseName") is None:
        yield "caseName", "Is missing. Name the case that this answers."
    if record.get("rawOutput") is None and not record.get("error"):
        yield "rawOutput", "Is missing. Give the model's answer as a string."
