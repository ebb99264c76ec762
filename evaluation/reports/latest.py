"""Finding the report that a suite's last run wrote."""

from pathlib import Path

from evaluation.reports.format import load_report
from evaluation.reports.report import Report

# As `ReportFile` writes the time, so that the suite `shop` never takes a report of `shop-eu`.
_TIME = f"{'[0-9]' * 8}T{'[0-9]' * 6}Z"


def latest_report(folder: Path, name: str) -> Path | None:
    """`folder` holds the suite, and `name` is the suite's."""
    return next(iter(reports_of(folder, name)), None)


def latest_candidate(folder: Path, name: str) -> Report | None:
    """Passes over the reports of `matrix` and `refresh`, which did not run the suite as it is."""
    reports = map(load_report, reports_of(folder, name))
    return next((report for report in reports if not report.origin.get("purpose")), None)


def reports_of(folder: Path, name: str) -> list[Path]:
    """The newest comes first."""
    return sorted((folder / "reports").glob(f"{name}-{_TIME}.json"), reverse=True)
