"""A suite's `reports/` folder: writing a report while its run goes on, and finding the latest."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from evaluation.common.files import Appender, replace_files
from evaluation.reports.answers import answers_path
from evaluation.reports.format import load_report, report_lines
from evaluation.reports.recorded import RecordedRun, RecordedRuns, line
from evaluation.reports.report import Report

# The time is matched exactly, so that the suite `shop` never takes a report of `shop-eu`.
_TIME = f"{'[0-9]' * 8}T{'[0-9]' * 6}Z"


class ReportFile:
    """A new report in `reports/`, which can be resumed at every moment of the run."""

    def __init__(self, folder: Path, name: str) -> None:
        self._answers: Appender | None = None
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

    def write(self, report: Report, runs: RecordedRuns) -> None:
        """Replaces both files. Until `report` has an answers digest, runs may be appended."""
        self.close()
        replace_files(
            {
                answers_path(self.path): runs.lines(),
                self.path: map(str.encode, report_lines(report)),
            }
        )

    def append(self, runs: Iterable[RecordedRun]) -> None:
        self._answers = self._answers or Appender(answers_path(self.path))
        self._answers.append(b"".join(line(run.as_fields()) for run in runs))

    def close(self) -> None:
        if self._answers:
            self._answers.close()
            self._answers = None

    def discard(self) -> None:
        """Removes the files of a run that could not start."""
        answers_path(self.path).unlink(missing_ok=True)
        self.path.unlink(missing_ok=True)


def is_report(path: Path) -> bool:
    """Whether the path is one that a run writes its report to."""
    return path.match(f"reports/*-{_TIME}.json")


def latest_report(folder: Path, name: str) -> Path | None:
    return next(iter(reports_of(folder, name)), None)


def latest_candidate(folder: Path, name: str) -> Report | None:
    """Passes over the reports of `matrix` and `refresh`, which did not run the suite as it is."""
    reports = map(load_report, reports_of(folder, name))
    return next((report for report in reports if not report.origin.get("purpose")), None)


def reports_of(folder: Path, name: str) -> list[Path]:
    """Lists the reports of the suite with this name and folder, newest first."""
    return sorted((folder / "reports").glob(f"{name}-{_TIME}.json"), reverse=True)
