"""Finding what a report does not hold: its cases, and the baseline that it was compared with.

Each is looked for in today's files, and then at the commit that the report records. Digests decide
whether it is the right one. Reading a suite runs none of its code.
"""

import re
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from evaluation.casefiles import CaseFileError
from evaluation.common.errors import InvalidInput
from evaluation.common.phrases import listing
from evaluation.reports.approved import load_baseline
from evaluation.reports.report import Report, ReportError, git, overrides_of
from evaluation.suites.comparing import comparable
from evaluation.suites.document import parse_override
from evaluation.suites.plan import Plan, plan_suite
from evaluation.suites.suite import Suite, baseline_path, load_suite


class Sources:
    """Finds the sources of a report file. `suite` is where the user says that its suite is."""

    def __init__(self, report: Report, suite: Suite | Path | None = None) -> None:
        self.report, self._given = report, suite
        commit = str(report.origin.get("commit"))
        self._commit = commit if re.fullmatch(r"[0-9a-f]{40,64}", commit) else None
        self._unpacked: dict[str, tempfile.TemporaryDirectory[str] | None] = {}

    def plan(self) -> Plan:
        """Gives the plan that the report was run from, or raises ReportError."""
        return self._plan

    @cached_property
    def _plan(self) -> Plan:
        faults: list[Exception] = []

        def folders() -> Iterator[Path]:
            yield from self._folders()
            # It may name files outside its folder. A whole repository can be large, so it is last.
            if faults and isinstance(faults[-1], CaseFileError) and (top := self._committed("")):
                yield top / self._folder

        typed = overrides_of(self.report)
        for source in self._suites(folders()):
            # The files that overrides name may be gone, and the suite have their content now.
            for overrides in (typed, []) if typed and isinstance(source, Path) else ([],):
                try:
                    return self._plan_from(_loaded(source, overrides))
                except (CaseFileError, InvalidInput, ReportError) as error:
                    faults.append(error)
        cause = faults[0] if faults else "Its suite was not found."
        advice = "Name the suite as it was then, with --suite."
        if self._commit and not self._repository:
            advice += (
                "\nOr run this in a clone of its repository. If that lacks the run's commit:"
                f"\n  git fetch origin {self._commit}"
            )
        raise ReportError(f"{self.report.path} does not hold its cases' inputs. {cause}\n{advice}")

    def baseline(self, given: Path | None = None) -> Report | None:
        """Finds the baseline that the report records or, if it does not say, the suite's own."""
        origin = self.report.origin
        wanted = origin.get("baseline")
        if given:
            found = load_baseline(given)
            if wanted not in (None, found.checksum):
                raise ReportError(f"{self.report.path} was compared with another than {given}.")
            return self._comparable(found)
        for path in self._baselines() if wanted or "baseline" not in origin else ():
            with suppress(ReportError):
                found = load_baseline(path)
                # Once approved, the report is its suite's baseline.
                if found.checksum == wanted or not (wanted or found == self.report):
                    return self._comparable(found)
        return None

    def _comparable(self, baseline: Report) -> Report:
        """Gives the baseline as the gate saw it, which may have scored an older one again."""
        same_ruleset = baseline.results.ruleset_version == self.report.results.ruleset_version
        return comparable(baseline, self.report, None if same_ruleset else self.plan().suite)[0]

    def _plan_from(self, suite: Suite) -> Plan:
        report, results = self.report, self.report.results
        ran = {case.name for case in results.cases}
        disabled = {entry.case.name for entry in suite.listed if entry.enabled is False}
        experiment, today = report.experiment, suite.experiment
        if today.model_fields().get("judge") == experiment.model_fields().get("judge"):
            experiment = experiment.replace(judge=today.judge)  # the report's has no secrets
        if today.model_fields().get("userModel") == experiment.model_fields().get("userModel"):
            experiment = experiment.replace(user_model=today.user_model)
        suite = replace(
            suite if len(ran | disabled) == len(suite.listed) else suite.only(ran | disabled),
            experiment=experiment.paced_like(today),
        )
        if suite.pending.rubric_version != results.rubric_version:
            differing = {name for name, *_ in {*results.entries} ^ {*suite.pending.entries}}
            changed = listing(f"changed in {suite.path.name} since", sorted(differing))
            raise ReportError(" ".join(changed))
        plan = plan_suite(suite, tool_version=report.tool_version)
        return replace(plan, report=replace(report, experiment=plan.experiment))

    def _suites(self, folders: Iterator[Path]) -> Iterator[Suite | Path]:
        if self._given:
            yield self._given
        name = self._given_path.name if self._given_path else self.report.suite_file
        for folder in folders if name else ():
            if (path := folder / Path(str(name)).name).is_file() and path != self._given_path:
                yield path

    def _baselines(self) -> Iterator[Path]:
        return (baseline_path(folder, self.report.name) for folder in self._folders())

    def _folders(self) -> Iterator[Path]:
        """Gives the folders that may be the suite's. The commit's is unpacked only if needed."""
        yield from self._todays
        if committed := self._committed(self._folder):
            yield committed

    @property
    def _given_path(self) -> Path | None:
        return self._given.path if isinstance(self._given, Suite) else self._given

    @cached_property
    def _todays(self) -> list[Path]:
        if self._given_path:
            return [self._given_path.parent]
        assert self.report.path is not None
        home = self.report.path.resolve().parent
        folders = [home.parent] if home.name in ("reports", "baselines") else []
        if top := _top_of(Path()):
            folders.append(top / self._folder)
        return list(dict.fromkeys([*folders, Path.cwd() / self._folder, Path.cwd()]))

    @property
    def _folder(self) -> str:
        return str(self.report.origin.get("folder", ""))

    @cached_property
    def _repository(self) -> Path | None:
        """The top folder of a repository that has the report's commit."""
        having = (f for f in self._todays if git(f, "cat-file", "-e", self._commit) is not None)
        return next(map(_top_of, having), None) if self._commit else None

    def _committed(self, folder: str) -> Path | None:
        """A folder of the repository at the report's commit, for as long as this object lives."""
        if self._repository and folder not in self._unpacked:
            self._unpacked[folder] = _unpack(self._repository, f"{self._commit}:{folder}")
        unpacked = self._unpacked.get(folder)
        return Path(unpacked.name) if unpacked else None


def _loaded(source: Suite | Path, overrides: list[str]) -> Suite:
    if isinstance(source, Suite):
        return source
    return load_suite(source, dict(map(parse_override, overrides)), needs_model=False)


def _top_of(folder: Path) -> Path | None:
    top = git(folder, "rev-parse", "--show-toplevel")
    return Path(top.decode(errors="surrogateescape").rstrip("\n")) if top else None


def _unpack(repository: Path, tree: str) -> tempfile.TemporaryDirectory[str] | None:
    with tempfile.TemporaryDirectory() as scratch:
        archive = Path(scratch, "tree.zip")
        if git(repository, "archive", "-0", "--output", archive, tree) is None:
            return None
        unpacked = tempfile.TemporaryDirectory()
        with zipfile.ZipFile(archive) as files:
            files.extractall(unpacked.name)
        Path(unpacked.name, ".git").touch()  # it marks how far an attachment's path may lead
        return unpacked
