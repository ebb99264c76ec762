"""A baseline's files: reading them, even in a merge conflict, and replacing them safely."""

import glob
import hashlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from evaluation.calls.sameness import essence
from evaluation.calls.withholding import withheld_answer, withheld_reasons
from evaluation.common import jsontext
from evaluation.common.files import read_lines, replace_files
from evaluation.common.specs import camel
from evaluation.comparison.results import baseline_fault
from evaluation.reports.answers import (
    answers_if_any,
    answers_path,
    aside_path,
    find_answers,
    load_answers,
)
from evaluation.reports.calls import CallStore, calls_path, piece_line
from evaluation.reports.format import load_report
from evaluation.reports.recorded import RecordedRun, RecordedRuns, line, with_calls
from evaluation.reports.report import Report, ReportError, git
from evaluation.reports.verdict_line import without_verdict
from providers import CallUsage

OURS, THEIRS = "ours", "theirs"
_BASE = "base"
_STAGES = {_BASE: 1, OURS: 2, THEIRS: 3}

# These keys differ from one call to the next for the same answer, and decide nothing.
_OF_THE_CALL = tuple(map(camel, CallUsage.__struct_fields__))
_OF_THE_JUDGE = tuple(camel(f"judge_{name}") for name in CallUsage.__struct_fields__)
_JUDGES_WORDS = ("judgeReason", "reason", "detail", "actual")


class Approved(NamedTuple):
    report: Report
    answers: RecordedRuns


def load_baseline(path: str | os.PathLike[str]) -> Report:
    return fit_to_gate(load_report(path), f"The baseline {path}")


def fit_to_gate(report: Report, label: str) -> Report:
    if fault := baseline_fault(report.results):
        wanted = "in which every run has an answer"
        if report.results.mixture:
            wanted = "from one version"
        elif report.results.partial_of or report.results.stopping_rule:
            wanted = "of every run of every case"
        raise ReportError(f"{label} {fault}. Approve a report {wanted}.")
    return report


def in_conflict(path: Path) -> bool:
    return bool(git(path.parent, "ls-files", "--unmerged", "--", path.name))


def load_approved(path: Path) -> Approved:
    report = load_baseline(path)
    return Approved(report, answers_if_any(report, path))


def replace_baseline(
    path: Path, report: Path, answers: Path | None, *, withhold: bool = False
) -> None:
    """Copies a report, its answers and their calls, so that a kill leaves the old set or the new.

    No system renames two files at once. So while the report is replaced, the answers of each side
    stand aside under a name that belongs to their own report, where `find_answers` looks, and
    the calls file has the calls of both. With `withhold`, tools' results are left out.
    """
    in_place, new = answers_path(path), aside_path(path, report)
    old = aside_path(path, path) if path.is_file() else None
    draft = in_place.with_name(f"{in_place.name}.report.aside")
    calls, final_calls = calls_path(path), in_place.with_name(f"{in_place.name}.calls.aside")
    store, files = CallStore(path, report), dict[Path, Iterable[bytes]]()
    if answers:
        names: list[str] = []
        lines = (_as_committed(each, store, withhold) for each in read_lines(answers))
        files[new] = _noting_calls(quiet_lines(lines, find_answers(path), store), names)
        if calls_path(report).exists():
            files[final_calls] = _calls_lines(store, names)
            files[calls] = _calls_lines(store, names, beside=CallStore(path))
    # All is written before anything is moved, so that a full disk changes nothing.
    replace_files({**files, draft: without_verdict(report)})
    if in_place.exists() and old and old != new:
        in_place.replace(old)
    in_place.unlink(missing_ok=True)
    draft.replace(path)
    if answers:
        new.replace(in_place)
    if final_calls in files:
        final_calls.replace(calls)
    else:
        calls.unlink(missing_ok=True)
    for aside in path.parent.glob(f"{glob.escape(in_place.name)}.*.aside"):
        aside.unlink()


def _as_committed(written: bytes, store: CallStore, withhold: bool) -> bytes:
    """A replayed reply was the model's once, so a baseline keeps it like any other."""
    signs = (b'"recordedCalls"', b'"replayed"', *([b'"transcript"'] if withhold else ()))
    if not any(sign in written for sign in signs):
        return written
    run = with_calls(RecordedRun.from_fields(jsontext.loads(written.decode("utf-8-sig"))), store)
    answer = withheld_answer(run.answer) if withhold else run.answer
    if withhold and run.result:
        run = replace(run, result=withheld_reasons(run.result))
    calls = [msgspec.structs.replace(call, replayed=False) for call in answer.model_calls]
    steps = tuple(msgspec.structs.replace(step, replayed=False) for step in answer.steps)
    run = replace(run, answer=replace(answer, steps=steps), call_names=store.add(calls))
    return line(run.as_fields())


def _noting_calls(lines: Iterable[bytes], names: list[str]) -> Iterator[bytes]:
    for each in lines:
        if b'"recordedCalls"' in each:
            names += jsontext.loads(each.decode()).get("recordedCalls", ())
        yield each


def _calls_lines(
    store: CallStore, names: list[str], beside: CallStore | None = None
) -> Iterator[bytes]:
    """It reads `names` only when it is written, by which time the answers have filled them in."""
    yield from store.lines(names)
    yield from (piece_line(*piece) for piece in (beside or {}).items())


def conflict_sides(path: Path) -> dict[str, Approved]:
    """Gives the sides of a merge conflict, if there is one, less any that removed the file."""
    sides = {side: _side(path, side) for side in (OURS, THEIRS)} if in_conflict(path) else {}
    return {side: approved for side, approved in sides.items() if approved}


def conflict_base(path: Path) -> Approved | None:
    """Gives the baseline that both sides began from, if there is one that can be read."""
    with suppress(ReportError):
        return _side(path, _BASE)
    return None


def _side(path: Path, side: str) -> Approved | None:
    def staged(file: Path) -> bytes | None:
        return git(path.parent, "cat-file", "--filters", f":{_STAGES[side]}:./{file.name}")

    if (content := staged(path)) is None:
        return None
    with tempfile.TemporaryDirectory(suffix=f"-{side}") as folder:
        copy, answers = Path(folder, path.name), answers_path(path)
        copy.write_bytes(content)
        if lines := staged(answers):
            answers_path(copy).write_bytes(lines)
        if (calls := calls_path(path)).exists():
            calls_path(copy).write_bytes(staged(calls) or calls.read_bytes())
        report, runs = load_approved(copy)
    if side != _BASE and not lines and answers.exists() and not in_conflict(answers):
        # Git merged the answers cleanly. No one digest covers them, but each names its request.
        runs = load_answers(replace(report, answers_digest=None), path)
    return Approved(replace(report, path=None), runs)


def quiet_lines(new: Iterable[bytes], old: Path | None, store: CallStore) -> Iterator[bytes]:
    """Gives the lines of `new`, but keeps each line of `old` with the same answer and result."""
    if old is None:
        yield from new
        return
    with old.open("rb") as stream:
        offsets, offset = {}, 0
        for written in stream:
            offsets[_essence(written, store)] = offset
            offset += len(written)
        for written in new:
            # A line that was stored without its steps cannot differ in them.
            essences = (_essence(written, store, with_steps=each) for each in (True, False))
            found = next((offsets[each] for each in essences if each and each in offsets), None)
            if found is None:
                yield written
            else:
                stream.seek(found)
                yield stream.readline().rstrip(b"\r\n") + b"\n"


def _essence(written: bytes, store: CallStore, *, with_steps: bool = True) -> bytes | None:
    """Digests what matters in a line. A line that is no answer, as in a conflict, gives None."""
    try:
        run = _without(fields := jsontext.loads(written.decode()), _OF_THE_CALL)
        if "recordedCalls" in run:
            run["recordedCalls"] = essence(store.calls(run["recordedCalls"]))
        else:  # Only these show that an application which reports its usage sent another request.
            run["inputTokens"] = fields.get("inputTokens")
        run.pop("otherJudgements", None)  # They are about the baseline that is being replaced.
        if (steps := run.pop("steps", None)) and with_steps:
            run["steps"] = [_without(step, _OF_THE_CALL) for step in steps]
        if any("judgeReason" in check for check in run["checkResults"]):
            del run["failureReasons"]
        run["checkResults"] = [
            _without(check, _OF_THE_JUDGE + _JUDGES_WORDS) if "judgeReason" in check else check
            for check in run["checkResults"]
        ]
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    return hashlib.sha256(ascii(run).encode()).digest()


def _without(fields: dict[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key not in keys}
