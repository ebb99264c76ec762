import gc
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from evaluation.experiments.validation import default_model_name
from evaluation.reports.answers import load_answers
from evaluation.reports.baselines import load_baseline
from evaluation.reports.format import load_report
from evaluation.reports.recorded import RecordedRuns
from evaluation.suites.comparing import comparable
from evaluation.suites.outputs import load_outputs
from evaluation.suites.plan import plan_suite
from evaluation.suites.suite import load_suite, suite_error
from evaluation.suites.warnings import baseline_warnings, suite_warnings
from registry import __version__
from registry.cli.options import FILE, GateOptions, gate_options
from registry.cli.output import conclude, warn
from registry.cli.running import check_suite, run_suite
from registry.cli.suite_gate import Resumed, SuiteGate
from registry.environment import read_environment


@click.command()
@click.argument("suite_path", metavar="SUITE", type=FILE)
@click.option("--dry-run", is_flag=True, help="Check the suite and the versions; call no model.")
@click.option("--resume", type=FILE, metavar="REPORT", help="Keep that report's answers.")
@click.option("--outputs", type=FILE, help="Score answers that were produced elsewhere.")
@click.option("--baseline", "given_baseline", type=FILE, help="Compare with this file.")
@click.option(
    "--require-baseline/--no-require-baseline",
    default=lambda: os.environ.get("CI", "").strip().lower() not in ("", "0", "false"),
    help="Treat a missing baseline as no verdict. The default when CI is set.",
)
@click.option("--no-compare", is_flag=True, help="Only write a report.")
@gate_options
def run(
    suite_path: Path,
    dry_run: bool,
    resume: Path | None,
    outputs: Path | None,
    given_baseline: Path | None,
    require_baseline: bool,
    no_compare: bool,
    **given: Any,
) -> None:
    """Run a suite and compare it with its baseline.

    Exits 0 when it holds, 1 when it regressed, 2 for a bad file and 3 for no verdict.
    """
    options = GateOptions(**given)
    options.empty_earlier_results()
    if resume and outputs:
        raise click.UsageError("Give --resume or --outputs, not both.")
    if no_compare and given_baseline:
        raise click.UsageError("Give --no-compare or --baseline, not both.")
    typed = click.get_current_context().get_parameter_source("require_baseline")
    if no_compare and require_baseline and typed is click.core.ParameterSource.COMMANDLINE:
        raise click.UsageError("Give --no-compare or --require-baseline, not both.")
    gc.set_threshold(100_000)  # a run makes few reference cycles, so collect seldom
    suite = load_suite(suite_path)
    options = replace(options, gate=options.gate or suite.gate, alpha=options.alpha or suite.alpha)
    baseline_path = given_baseline or suite.baseline_path
    options.check_destinations(
        suite.baseline_path.parent, baseline_path, resume, outputs, *suite.files
    )

    # A named baseline that is missing is a mistake, unless the caller said what that means.
    expected = os.path.lexists(baseline_path) or (given_baseline and not require_baseline)
    baseline = load_baseline(baseline_path) if expected and not no_compare else None
    if outputs:
        settings = {k: v for k, v in suite.model.items() if k not in ("endpoint", "function")}
        named = {"modelName": default_model_name(suite.model)} | settings
        suite = replace(suite.giving_no_answers(), model=named | {"provider": "MANUAL"})
    elif suite.model.get("provider") == "MANUAL":
        fault = "MANUAL calls no model. Give its answers with --outputs FILE."
        raise suite_error(suite_path, {"provider": [fault]})

    plan = plan_suite(suite, tool_version=__version__)
    kept, resumed = load_outputs(outputs, suite) if outputs else RecordedRuns(), None
    if resume:
        kept = plan.reusable(load_answers(load_report(resume), resume), errors=False)
        resumed = Resumed(resume, kept, required=require_baseline and not no_compare)
    warnings = [*suite_warnings(plan), *baseline_warnings(baseline, plan.report)]
    warn(*warnings)
    planned = plan.report
    if baseline:
        baseline = comparable(baseline, planned, suite)[0]
        if baseline.results.judge_versions and plan.needs_judge and not dry_run:
            versions = plan.judge_versions(read_environment())
            planned = replace(planned, results=replace(planned.results, judge_versions=versions))
    gate = SuiteGate(
        suite=suite,
        options=options,
        baseline=baseline,
        baseline_path=baseline_path,
        lacks_baseline=require_baseline and not no_compare and baseline is None,
        source=("--outputs", outputs) if outputs else (),
        flags=("--no-compare",) * no_compare
        + ("--baseline", given_baseline) * bool(given_baseline),
        resumed=resumed,
    )
    if (refusal := gate.refusal(planned)) or dry_run:
        environment = read_environment()
        check_suite(plan, environment)
        found = refusal or gate.dry_run(plan.report, len(kept), plan.setup_faults(environment))
    else:
        found = gate.findings(*run_suite(plan, kept), compared=not no_compare)
    conclude(replace(found, warnings=warnings), options)
