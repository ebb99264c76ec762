"""Finding the report that a suite's last run wrote."""

from pathlib import Path

# As `ReportFile` writes the time, so that the suite `shop` never takes a report of `shop-eu`.
_TIME = f"{'[0-9]' * 8}T{'[0-9]' * 6}Z"


def latest_report(folder: Path, name: str) -> Path | None:
    """`folder` holds the suite, and `name` is the suite's."""
    return next(iter(reports_of(folder, name)), None)


def reports_of(folder: Path, name: str) -> list[Path]:
    """The newest comes first."""
    return sorted((folder / "reports").glob(f"{name}-{_TIME}.json"), reverse=True)
