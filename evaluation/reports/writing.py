"""Writing a report while its run goes on."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from evaluation.common.files import replace_files
from evaluation.reports.answers import StoredAnswer, answers_path
from evaluation.reports.format import dump_report
from evaluation.reports.report import Report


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
