"""Reading the answers file beside a report, and files of answers produced elsewhere."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from evaluation.casefiles import CaseFileError, Problem, TextFile
from evaluation.casefiles.documents import json_records, jsonl_records
from evaluation.checks.result import is_check_result
from evaluation.common.errors import suggest
from evaluation.common.text import clean_text, clip
from evaluation.reports.recorded import RecordedRun, RecordedRuns
from evaluation.reports.report import Report, ReportError

_KEYS: dict[str, tuple[type, ...]] = {
    "caseName": (str,),
    "repeat": (int,),
    "status": (str,),
    "score": (int, float),
    "rawOutput": (str,),
    "error": (str,),
    "cutOff": (bool,),
    "refused": (bool,),
    "failureReasons": (list,),
    "checkResults": (list,),
    "latencyMs": (int,),
    "inputTokens": (int,),
    "outputTokens": (int,),
    "requestDigest": (str,),
    "judgeVersion": (str,),
}
_TYPE_NAMES = {str: "a string", int: "a whole number", bool: "true or false", list: "a list"}
_ITEMS: dict[str, Callable[[Any], bool]] = {
    "failureReasons": lambda item: isinstance(item, str),
    "checkResults": is_check_result,
}


def answers_path(report_path: Path) -> Path:
    return report_path.with_name(f"{report_path.stem}.answers.jsonl")


def load_answers(report: Report, report_path: Path) -> RecordedRuns:
    """The answers of this very report, or a ReportError."""
    path = answers_path(report_path)
    if not path.exists():
        raise ReportError(f"{report_path} has no answers: {path.name} is not beside it.")
    with path.open("rb") as stream:
        source: IO[bytes] | bytes = stream
        if report.answers_digest is None:
            source = stream.read().rpartition(b"\n")[0]  # a killed run may have left half a line
        runs = RecordedRuns(run for _, run in read_answers(source, filename=str(path)))
    if report.answers_digest not in (None, runs.digest()):
        raise ReportError(
            f"{path} does not hold the answers of {report_path.name}: it was edited, or belongs "
            "to another report. Restore it, or run the suite again."
        )
    return runs


def read_answers(source: IO[bytes] | bytes, *, filename: str) -> Iterator[tuple[int, RecordedRun]]:
    """Reads JSON Lines, or a JSON list, giving each answer with its line number.

    Faulty lines are reported together, after the last line.
    """
    file, problems = TextFile(source, filename), []
    for line, record in json_records(file) if file.starts_with("[") else jsonl_records(file):
        if found := [Problem(line, key, fault) for key, fault in _faults(record)]:
            problems += found
        else:
            cleaned = {k: clean_text(v) if isinstance(v, str) else v for k, v in record.items()}
            yield line, RecordedRun.from_fields(cleaned)
    if problems:
        raise CaseFileError(filename, problems, "line")


def _faults(record: Any) -> Iterable[tuple[str | None, str]]:
    if not isinstance(record, dict):
        yield None, 'Write an object such as {"caseName": "…", "rawOutput": "…"}.'
        return
    for key, value in record.items():
        if key not in _KEYS:
            advice = suggest(key, _KEYS) or " An answer has caseName and rawOutput."
            yield clip(key), f"Unknown key.{advice}"
        elif value is not None and type(value) not in (kinds := _KEYS[key]):
            yield key, f"Must be {_TYPE_NAMES[kinds[0]]}."
        elif type(value) is int and not 0 <= value < 2**63:
            yield key, "Is out of range."
        elif key in _ITEMS and not all(map(_ITEMS[key], value or ())):
            yield key, "Is not as evalreg wrote it. Restore it, or remove the key."
    if record.get("caseName") is None:
        yield "caseName", "Is missing. Name the case that this answers."
    if record.get("rawOutput") is None and not record.get("error"):
        yield "rawOutput", "Is missing. Give the model's answer as a string."
