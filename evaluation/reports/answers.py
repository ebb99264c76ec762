"""Reading the answers file beside a report, and files of answers produced elsewhere."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

from evaluation.casefiles import CaseFileError, Problem, TextFile
from evaluation.casefiles.documents import json_records, jsonl_records
from evaluation.common import jsontext
from evaluation.common.errors import InvalidInput, suggest
from evaluation.common.text import clean_text, clip
from evaluation.reports.calls import CallStore
from evaluation.reports.judgements import Arrivals
from evaluation.reports.recorded import LINE_KEYS, AnswerLine, RecordedRun, RecordedRuns
from evaluation.reports.report import Report, ReportError
from evaluation.reports.verdict_line import without_verdict
from evaluation.scoring.result import FAILED
from evaluation.scoring.transcript import calls_given

_ANSWERED = {
    *("", "passed", "pass", "ok", "200", "success", "succeeded", "successful"),
    *("done", "complete", "completed", "finished"),
}
# A key this close to one of ours is not the script's own, and ignoring it would drop what it says.
_NEAR_MISS = 0.8
_AN_ERROR = re.compile(r"(?i)err(or)?s?[_ -]?(message|msg|text)?|exception")


def answers_path(report_path: Path) -> Path:
    return report_path.with_name(f"{report_path.stem}.answers.jsonl")


def aside_path(report_path: Path, content: Path) -> Path:
    """Where answers wait while a baseline is replaced. `content` holds their report's bytes."""
    digest = hashlib.sha256()
    for each in without_verdict(content):
        digest.update(each)
    name = f"{answers_path(report_path).name}.{digest.hexdigest()[:16]}.aside"
    return report_path.with_name(name)


def find_answers(report_path: Path) -> Path | None:
    """Finds a report's answers file, even where a killed `approve` left it."""
    if (path := answers_path(report_path)).exists():
        return path
    if report_path.is_file() and (aside := aside_path(report_path, report_path)).exists():
        return aside
    return None


def answers_if_any(report: Report, report_path: Path) -> RecordedRuns:
    return load_answers(report, report_path) if find_answers(report_path) else RecordedRuns()


def load_answers(report: Report, report_path: Path) -> RecordedRuns:
    """Reads the answers of this very report, or raises ReportError."""
    if (path := find_answers(report_path)) is None:
        name = answers_path(report_path).name
        raise ReportError(f"{report_path} has no answers: {name} is not beside it.")
    with path.open("rb") as stream:
        source: IO[bytes] | bytes = stream
        if report.answers_digest is None:
            source = stream.read().rpartition(b"\n")[0]  # a killed run may have left half a line
        read = (run for _, run in read_answers(source, filename=str(path), own=True))
        if report.answers_digest is None:
            arrivals = Arrivals(report_path)
            read = (run.with_arrivals(arrivals) for run in read)
        runs = RecordedRuns((_with_version(run, report) for run in read), CallStore(report_path))
    digest = runs.digest(real_tools=report.experiment.calls_application)
    if report.answers_digest not in (None, digest):
        raise ReportError(
            f"{path} does not hold the answers of {report_path.name}: it was edited, or belongs "
            "to another report. Restore it, or run the suite again."
        )
    return runs


def _with_version(run: RecordedRun, report: Report) -> RecordedRun:
    """In format 1, only the report has the model's version."""
    version = None if report.results.model_versions else report.experiment.detected_model_version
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
    file, problems = TextFile(source, filename), []
    unknown = f"Unknown key.{suggest('error', LINE_KEYS)}"
    for line, record in json_records(file) if file.starts_with("[") else jsonl_records(file):
        try:
            run = read_line(record if own or not isinstance(record, dict) else _as_ours(record))
        except InvalidInput as error:
            problems += [
                Problem(line, key or None, unknown if _is_misnamed_error(key) else fault)
                for key, faults in error.fields.items()
                for fault in faults
            ]
        else:
            yield line, run
    if problems:
        raise CaseFileError(filename, problems, "line")


def read_line(record: Any) -> RecordedRun:
    """Reads one line as evalreg writes it, or raises InvalidInput."""
    if isinstance(record, dict):
        record = {k: clean_text(v) if isinstance(v, str) else v for k, v in record.items()}
    return AnswerLine.read(record)


def _as_ours(record: dict[str, Any]) -> dict[str, Any]:
    """Scripts write keys of their own, a number for the case's name, and the answer as data."""
    kept = {
        key: value
        for key, value in record.items()
        if key in LINE_KEYS or (value and (_AN_ERROR.fullmatch(key) or _is_near_miss(key)))
    }
    kept.pop("recordedCalls", None)  # no calls file comes with these answers
    if type(kept.get("caseName")) is int:
        kept["caseName"] = str(kept["caseName"])
    if not isinstance(kept.get("rawOutput"), str | None):
        kept["rawOutput"] = jsontext.dumps(kept["rawOutput"])
    if type(kept.get("latencyMs")) is float:
        kept["latencyMs"] = round(kept["latencyMs"])
    if kept.get("requestDigest"):  # evalreg wrote this line, so its steps and status are ours
        return kept
    kept.pop("steps", None)
    kept["toolCalls"] = calls_given(kept.get("toolCalls"), kept.get("rawOutput"))
    status = kept.get("status")
    failed = isinstance(status, str) and status.strip().lower() not in _ANSWERED
    if failed and status != FAILED and not kept.get("error"):
        kept["error"] = f"Its line has the status '{clip(clean_text(kept['status']))}'."
    return kept


@lru_cache(maxsize=256)
def _is_near_miss(key: str) -> bool:
    return bool(suggest(key, set(LINE_KEYS) - {"steps", "recordedCalls"}, cutoff=_NEAR_MISS))


def _is_misnamed_error(key: str) -> bool:
    return key != "error" and bool(_AN_ERROR.fullmatch(key))
