"""A suite that is checked and ready to run."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from evaluation.casefiles.cells import is_joined
from evaluation.common.errors import InvalidInput
from evaluation.common.phrases import listing
from evaluation.common.specs import camel
from evaluation.comparison.results import Results
from evaluation.comparison.sequential.course import stopping_rule
from evaluation.experiments.experiment import Experiment
from evaluation.experiments.settings import require_fields, require_judge
from evaluation.experiments.soundness import require_sound
from evaluation.reports.report import Report, new_origin, run_id
from evaluation.suites.document import suite_error
from evaluation.suites.rivals import ReportRivals
from evaluation.suites.suite import Suite
from providers import Environment, ModelSettings, connect, setup_fault

if TYPE_CHECKING:
    from evaluation.suites.replaying import Replay


@dataclass(frozen=True)
class Plan:
    suite: Suite
    report: Report
    """The report before any case has run, which is enough to compare its versions."""
    needs_judge: bool
    baseline: Results | None = None
    """The results that the stopping rule reads, if the plan has such a rule."""
    rivals: ReportRivals | None = None
    """The answers that the judge compares the run's with, under a pairwise verdict."""

    def judged_against(self, rivals: ReportRivals | None) -> "Plan":
        return replace(self, rivals=rivals, needs_judge=True) if rivals else self

    replay: "Replay | None" = None

    def against(self, baseline: Results, alpha: float) -> "Plan":
        """The plan that asks each case once, and again only while the verdict is in doubt."""
        rule = stopping_rule(baseline, alpha, self.suite.max_calls)
        experiment = self.experiment.replace(repeats=1, stopping_rule=rule.as_fields())
        results = replace(self.report.results, repeats=1, stopping_rule=rule)
        return replace(
            self,
            report=replace(self.report, results=results, experiment=experiment),
            baseline=baseline,
        )

    @property
    def experiment(self) -> Experiment:
        return self.report.experiment

    @property
    def total_runs(self) -> int:
        return self.report.results.totals.total_runs

    def compared_with(self, baseline: Report | None, **options: Any) -> "Plan":
        """Records the gate in the report. `options` are those of `compare_results`."""
        gate = {camel(name): value for name, value in options.items()}
        return self.with_origin(baseline=baseline and baseline.checksum, **gate)

    def continuing(self, stored: Report) -> "Plan":
        """Records whose answers it reuses, so that a trend shows the two as one experiment."""
        return self.with_origin(continues=stored.origin.get("continues") or run_id(stored))

    def with_origin(self, **fields: Any) -> "Plan":
        return replace(self, report=replace(self.report, origin=self.report.origin | fields))

    def variables(self, environment: Environment) -> Mapping[str, str]:
        """The environment in which the suite's code runs."""
        shell, code = environment.shell, self.suite.code
        if not (self.replay and code and code.observe):
            return shell
        return {**shell, **self.replay.missing_keys(code.environment(shell))}

    def setup_faults(self, environment: Environment) -> list[str]:
        """Says why this environment could not call one of the run's models, if it can tell."""
        models = []
        if not (self.experiment.is_manual or self.experiment.runs_code):
            models.append(self.experiment.model_settings)
        if self.needs_judge:
            models.append(self.experiment.judge_settings)
        if (user := self.experiment.user_model) and not self.experiment.is_manual:
            models += [user.model_settings] if any(c.user for c in self.suite.cases()) else []
        faults = (setup_fault(model, environment) for model in models)
        return list(dict.fromkeys(filter(None, faults)))

    def require_sight(self, environment: Environment) -> None:
        """Asks the servers whether they would drop a file. Raises CaseFileError if one would."""
        experiment, cases = self.experiment, self.suite.cases
        readers = (
            [("provider", experiment.model_settings, cases())] if experiment.calls_model else []
        )
        if self.needs_judge:
            judged = (case for case in cases() if case.needs_judge or experiment.pairwise)
            readers.append(("judge", experiment.judge_settings, judged))
        for key, model, read in readers:
            media_types = {file.media_type for case in read for file in case.attached}
            with connect(model, environment) as client:
                if media_types and (fault := client.attachment_fault(media_types)):
                    raise suite_error(self.suite.path, {key: [fault]})

    def for_purpose(self, purpose: str) -> "Plan":
        """Marks the report as made for something other than the gate."""
        return self.with_origin(baseline=None, purpose=purpose)

    def judge_versions(self, environment: Environment) -> list[str]:
        """Asks the judge's server for the version of its weights, which not all of them tell."""
        version = ask_version(self.experiment.judge_settings, environment)
        return [version] if version else []


def ask_version(model: ModelSettings, environment: Environment) -> str | None:
    with connect(model, environment) as client:
        return client.model_version()


def plan_suite(suite: Suite, *, tool_version: str) -> Plan:
    """Makes a suite's plan, or raises CaseFileError for anything that a registry would refuse."""
    experiment = suite.experiment
    judged = [case.name for case in suite.pending.cases if case.judged]
    try:
        experiment.check()
        inputs = ((case.name, case.input_payload) for case in suite.cases())
        require_fields(experiment.prompt, experiment.provider, inputs, field="cases")
        require_judge(experiment.judge, judged)
    except InvalidInput as error:
        raise suite_error(suite.path, error.fields) from None
    report = Report(
        name=suite.name,
        tool_version=tool_version,
        experiment=experiment,
        results=suite.pending,
        suite_file=suite.path.name,
        origin=new_origin(suite.files, suite.overrides),
    )
    return Plan(suite, report, bool(judged))


def plan_new_run(suite: Suite, *, tool_version: str) -> Plan:
    """Plans a run of today's prompt, which must also pass the checks of `require_sound`."""
    try:
        require_sound(
            suite.experiment,
            suite.cases(),
            field="cases",
            whole=not suite.partial_of,
            other_tools=suite.other_tools,
        )
    except InvalidInput as error:
        raise suite_error(suite.path, error.fields) from None
    cases = suite.cases() if suite.in_table else ()
    if joined := [
        c.name for c in cases if is_joined(c.forbidden_claims, c.rules.critical_forbidden_claims)
    ]:
        fault = (
            f"{listing('with ; or | in its one forbidden phrase', joined)[0]} Each part alone "
            "would pass. Put each on its own line of the cell. If it is one phrase, forbid it "
            "with a negated `contains` check."
        )
        raise suite_error(suite.path, {"cases": [fault]})
    return plan_suite(suite, tool_version=tool_version)
