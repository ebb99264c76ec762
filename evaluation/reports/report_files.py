"""A suite's `reports/` folder: writing a report while its run goes on, and finding the latest."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from evaluation.calls.pieces import pack
from evaluation.common.files import Appender, replace_files
from evaluation.reports.answers import answers_path
from evaluation.reports.calls import calls_path, piece_line
from evaluation.reports.format import load_report, report_lines
from evaluation.reports.judgements import Arrival, arrivals_path
from evaluation.reports.recorded import RecordedRun, RecordedRuns, line
from evaluation.reports.report import Report

# The time is matched exactly, so that the suite `shop` never takes a report of `shop-eu`.
_TIME = f"{'[0-9]' * 8}T{'[0-9]' * 6}Z"
_IGNORED = [".gitignore", "*Z.json", "*Z.answers.jsonl", "*Z.calls.jsonl", "*.judgements.jsonl"]


class ReportFile:
    """A new report in `reports/`, which can be resumed at every moment of the run."""

    def __init__(self, folder: Path, name: str) -> None:
        self._open: dict[Path, Appender] = {}
        self._pieces: set[str] = set()
        _keep_out_of_git(reports := folder / "reports")
        moment = datetime.now(UTC)
        while True:
            self.path = reports / f"{name}-{moment:%Y%m%dT%H%M%SZ}.json"
            try:
                self.path.touch(exist_ok=False)
                break
            except FileExistsError:
                moment += timedelta(seconds=1)
        self._answers, self._calls = answers_path(self.path), calls_path(self.path)

    def write(self, report: Report, runs: RecordedRuns) -> None:
        """Replaces its files. Until `report` has an answers digest, runs may be appended."""
        self.close()
        replace_files(
            {
                **({self._calls: runs.call_lines()} if runs.has_calls else {}),
                self._answers: runs.lines(),
                self.path: map(str.encode, report_lines(report)),
            }
        )
        arrivals_path(self.path).unlink(missing_ok=True)

    def append(self, runs: Iterable[RecordedRun]) -> None:
        lines = [line(self._with_calls_written(run).as_fields()) for run in runs]
        self._append(self._answers, lines)

    def append_judgements(self, arrivals: Iterable[Arrival]) -> None:
        self._append(arrivals_path(self.path), (each.line for each in arrivals))

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()

    def discard(self) -> None:
        """Removes the files of a run that could not start."""
        for path in (self._calls, self._answers, self.path):
            path.unlink(missing_ok=True)

    def _with_calls_written(self, run: RecordedRun) -> RecordedRun:
        if not run.answer.model_calls:
            return run
        names, pieces = pack(run.answer.model_calls)
        new = [
            piece_line(name, piece) for name, piece in pieces.items() if name not in self._pieces
        ]
        self._append(self._calls, new)
        self._pieces.update(pieces)
        return replace(run, call_names=names)

    def _append(self, path: Path, lines: Iterable[bytes]) -> None:
        if path not in self._open:
            self._open[path] = Appender(path)
        self._open[path].append(b"".join(lines))


def _keep_out_of_git(reports: Path) -> None:
    """A folder that is already there may hold files that the user wants tracked."""
    ignore = reports / ".gitignore"
    # An earlier release wrote only the first three.
    if not ignore.exists() or ignore.read_text(errors="replace").split() == _IGNORED[:3]:
        patterns = _IGNORED if reports.is_dir() else ["*"]
        reports.mkdir(exist_ok=True)
        ignore.write_text("".join(f"{pattern}\n" for pattern in patterns))


def judgements_path(folder: Path, name: str) -> Path:
    """Where `calibrate` keeps what the judge said. This makes the folder, if there is none."""
    _keep_out_of_git(reports := folder / "reports")
    return reports / f"{name}.judgements.jsonl"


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
