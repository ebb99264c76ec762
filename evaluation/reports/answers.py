"""Reading the answers file beside a report, and files of answers produced elsewhere."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

from evaluation.casefiles import CaseFileError, Problem, TextFile
from evaluation.casefiles.documents import json_records, jsonl_records
from evaluation.checks.result import is_check_result
from evaluation.common.errors import suggest
from evaluation.common.jsontext import JsonError, dumps
from evaluation.common.storable import check_storable
from evaluation.common.text import clean_text, clip
from evaluation.experiments.validation import MAX_NAME
from evaluation.reports.recorded import RecordedRun, RecordedRuns
from evaluation.reports.report import DETECTED_VERSION, Report, ReportError
from evaluation.scoring.result import FAILED
from evaluation.scoring.transcript import calls_inside, is_turn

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
    "cachedInputTokens": (int,),
    "modelVersion": (str,),
    "beforeRedaction": (dict,),
    "toolCalls": (list,),
    "transcript": (list,),
    "requestDigest": (str,),
    "judgeVersion": (str,),
}
_TYPE_NAMES = {str: "a string", int: "a whole number", bool: "true or false", list: "a list"}
_TYPE_NAMES[dict] = "an object"
_ANSWERED = {
    *("", "passed", "pass", "ok", "200", "success", "succeeded", "successful"),
    *("done", "complete", "completed", "finished"),
}
_ITEMS: dict[str, Callable[[Any], bool]] = {
    "failureReasons": lambda item: isinstance(item, str),
    "checkResults": is_check_result,
    "beforeRedaction": lambda item: isinstance(item, bool),
    "transcript": is_turn,
}
# Such a key is not the script's own, since ignoring it would drop what it says.
_NEAR_MISS = 0.8
_AN_ERROR = re.compile(r"(?i)err(or)?s?[_ -]?(message|msg|text)?|exception")


def _failed_call(record: dict[str, Any]) -> bool:
    """By a script's own `status`. In evalreg's lines, which have a digest, that is the result's."""
    status = record.get("status")
    if not isinstance(status, str) or status == FAILED or record.get("requestDigest"):
        return False
    return status.strip().lower() not in _ANSWERED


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
        read = (run for _, run in read_answers(source, filename=str(path), own=True))
        runs = RecordedRuns(_with_version(run, report) for run in read)
    if report.answers_digest not in (None, runs.digest()):
        raise ReportError(
            f"{path} does not hold the answers of {report_path.name}: it was edited, or belongs "
            "to another report. Restore it, or run the suite again."
        )
    return runs


def _with_version(run: RecordedRun, report: Report) -> RecordedRun:
    """In format 1, only the report has the model's version."""
    version = None if report.results.model_versions else report.model.get(DETECTED_VERSION)
    if not version or run.answer.model_version or run.answer.raw_output is None:
        return run
    return replace(run, answer=replace(run.answer, model_version=version))


def read_answers(
    source: IO[bytes] | bytes, *, filename: str, own: bool = False
) -> Iterator[tuple[int, RecordedRun]]:
    """Reads JSON Lines, or a JSON list, giving each answer with its line number.

    Faulty lines are reported together, after the last line. In a report's `own` answers, a
    status is never a script's.
    """
    file, problems = TextFile(source, filename, own=own), []
    for line, record in json_records(file) if file.starts_with("[") else jsonl_records(file):
        record = _as_ours(record) if isinstance(record, dict) and not own else record
        if found := [Problem(line, key, fault) for key, fault in _faults(record)]:
            problems += found
        else:
            cleaned = {k: clean_text(v) if isinstance(v, str) else v for k, v in record.items()}
            if not own and not cleaned.get("error") and _failed_call(cleaned):
                cleaned["error"] = f"Its line has the status '{clip(cleaned['status'])}'."
            yield line, RecordedRun.from_fields(cleaned)
    if problems:
        raise CaseFileError(filename, problems, "line")


def recorded_run(record: Any) -> RecordedRun:
    """From one line as evalreg writes it. Raises ValueError for the first fault."""
    for key, fault in _faults(record):
        raise ValueError(f"{key}: {fault}" if key else fault)
    return RecordedRun.from_fields(record)


def _as_ours(record: dict[str, Any]) -> dict[str, Any]:
    """As scripts write it: with keys of their own, a numbered case and the answer as data."""
    kept = {
        key: value
        for key, value in record.items()
        if key in _KEYS or (value and (_AN_ERROR.fullmatch(key) or _meant(key)))
    }
    if type(kept.get("caseName")) is int:
        kept["caseName"] = str(kept["caseName"])
    if not isinstance(kept.get("rawOutput"), str | None):
        kept["rawOutput"] = dumps(kept["rawOutput"])
    if not (kept.get("toolCalls") or kept.get("requestDigest")):
        kept["toolCalls"] = calls_inside(kept.get("rawOutput"))
    if type(kept.get("latencyMs")) is float:
        kept["latencyMs"] = round(kept["latencyMs"])
    return kept


@lru_cache(maxsize=256)
def _meant(key: str) -> str:
    return suggest(key, _KEYS, cutoff=_NEAR_MISS)


def _items(value: Any) -> Iterable[Any]:
    return value.values() if isinstance(value, dict) else value or ()


def _faults(record: Any) -> Iterable[tuple[str | None, str]]:
    if not isinstance(record, dict):
        yield None, 'Write an object such as {"caseName": "…", "rawOutput": "…"}.'
        return
    for key, value in record.items():
        if key not in _KEYS:
            advice = suggest("error" if _AN_ERROR.fullmatch(key) else key, _KEYS)
            yield clip(key), f"Unknown key.{advice}"
        elif value is not None and type(value) not in (kinds := _KEYS[key]):
            yield key, f"Must be {_TYPE_NAMES[kinds[0]]}."
        elif type(value) is int and not 0 <= value < 2**63:
            yield key, "Is out of range."
        elif key == "modelVersion" and len(value or "") > MAX_NAME:
            yield key, f"Must be at most {MAX_NAME} characters."
        elif key in _ITEMS and not all(map(_ITEMS[key], _items(value))):
            yield key, "Is not as evalreg wrote it. Restore it, or remove the key."
        elif key in ("toolCalls", "transcript"):
            try:
                check_storable(value)
            except JsonError as error:
                yield key, str(error)
    if record.get("caseName") is None:
        yield "caseName", "Is missing. Name the case that this answers."
    explained = record.get("error") or record.get("toolCalls") or _failed_call(record)
    if record.get("rawOutput") is None and not explained:
        yield "rawOutput", "Is missing. Give the model's answer as a string."
