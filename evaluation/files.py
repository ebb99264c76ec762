"""Writing reports and baselines so that a reader never sees half of one."""

import os
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from evaluation.answers import StoredAnswer, answers_path
from evaluation.reports import Report, dump_report


def replace_files(contents: Mapping[Path, bytes]) -> None:
    """Every draft is on disk before any file is replaced, in the order given."""
    drafts = {path: path.with_name(f".{uuid.uuid4().hex}.tmp") for path in contents}
    try:
        for path, draft in drafts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("xb") as stream:
                stream.write(contents[path])
                stream.flush()
                os.fsync(stream.fileno())
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        for draft in drafts.values():
            if draft.exists():
                draft.unlink()


class ReportFile:
    """A new report in `reports/`, which can be resumed at every moment of the run."""

    def __init__(self, folder: Path, name: str) -> None:
        reports = folder / "reports"
        if not (ignore := reports / ".gitignore").exists():
            # A folder that is already there may hold files that the user wants tracked.
            patterns = ".gitignore\n*Z.json\n*Z.answers.jsonl\n" if reports.is_dir() else "*\n"
            reports.mkdir(exist_ok=True)
            ignore.write_text(patterns)
        moment = datetime.now(UTC)
        while True:
            self.path = reports / f"{name}-{moment:%Y%m%dT%H%M%SZ}.json"
            try:
                self.path.touch(exist_ok=False)
                break
            except FileExistsError:
                moment += timedelta(seconds=1)

    def begin(self, report: Report, answers: Iterable[StoredAnswer]) -> None:
        self.finish(replace(report, answers_digest=None), answers)

    def append(self, answers: Iterable[StoredAnswer]) -> None:
        with answers_path(self.path).open("ab") as stream:
            stream.write(_lines(answers))

    def finish(self, report: Report, answers: Iterable[StoredAnswer]) -> None:
        in_order = sorted(answers, key=lambda answer: (answer.case_name, answer.repeat or 0))
        replace_files(
            {answers_path(self.path): _lines(in_order), self.path: dump_report(report).encode()}
        )


def _lines(answers: Iterable[StoredAnswer]) -> bytes:
    return "".join(answer.line() for answer in answers).encode()
