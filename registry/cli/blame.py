import json
import shlex
from dataclasses import replace
from pathlib import Path

import click

from evaluation.blame.blaming import DEFAULT_MAX_CALLS, Blame, blame_regressions
from evaluation.blame.losses import with_losses
from evaluation.blame.suspects import suspects_of
from evaluation.comparison.compare import Comparison
from evaluation.comparison.gate import Verdict
from evaluation.comparison.ruling import EXIT_UNDECIDED, Action, Policy
from evaluation.comparison.verdict import decide
from evaluation.engine.engine import EngineOptions
from evaluation.engine.environment import read_environment, stall_seconds
from evaluation.gating.shell import command
from evaluation.rendering.blame import render_blame
from evaluation.rendering.findings import Findings, Step
from evaluation.rendering.text import steps_text
from evaluation.rendering.wrapping import wrap
from evaluation.reports.approved import load_baseline
from evaluation.reports.format import load_report
from evaluation.reports.report import Report, overrides_of
from evaluation.reports.report_files import latest_candidate
from evaluation.suites.comparing import comparable
from evaluation.suites.document import parse_override, without_keys
from evaluation.suites.keys import FILE_KEYS
from evaluation.suites.rivals import rivals_in
from evaluation.suites.suite import Suite, load_suite
from registry.cli.base import Refused, describe
from registry.cli.options import FILE, warn

# Git takes any code up to 127 for a bad commit, but for 125, which skips it. Higher ones stop it.
_FOR_GIT = "case $? in 0) exit 0;; 1) exit 1;; 2|3) exit 125;; *) exit 255;; esac"


@click.command()
@click.argument("suite_path", metavar="SUITE", type=FILE)
@click.option("--report", "report_path", type=FILE, help="In place of the suite's latest run.")
@click.option("--baseline", "baseline_path", type=FILE, help="In place of the suite's baseline.")
@click.option(
    "--max-calls",
    type=click.IntRange(min=1),
    default=DEFAULT_MAX_CALLS,
    show_default=True,
    help="The most calls to make, the judge's included.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON alone on stdout.")
def blame(
    suite_path: Path,
    report_path: Path | None,
    baseline_path: Path | None,
    max_calls: int,
    as_json: bool,
) -> None:
    """Find why cases regressed: a change, the code, the model, or chance.

    Exits 0 when every case has a proved or likely cause, 2 for a bad file and 3 otherwise.
    """
    suite = load_suite(suite_path)
    candidate = (
        load_report(report_path) if report_path else latest_candidate(suite_path.parent, suite.name)
    )
    if candidate is None:
        raise Refused(f"{suite.name} has no run yet. Run it:\n  {command('run', suite_path)}")
    report_path = candidate.path
    if candidate.name != suite.name:
        raise Refused(f"{report_path} is a report of {candidate.name}, not of {suite.name}.")
    # The report has its prompt, whose file may be gone.
    if typed := without_keys(overrides_of(candidate), *FILE_KEYS.values()):
        own, suite = suite, load_suite(suite_path, dict(map(parse_override, typed)))
        if not _code_of(suite) <= _code_of(own):
            raise Refused(
                f"{report_path} was run with a --set that names code, and only a suite file may "
                "do that. Put it in the suite, or add --blame to that run."
            )
    if not (baseline_path or suite.baseline_path.exists()):
        raise Refused(f"{suite.baseline_path} does not exist, so nothing can have regressed.")
    baseline_path = baseline_path or suite.baseline_path
    baseline, candidate = comparable(load_baseline(baseline_path), candidate, suite)
    policy = Policy(allow_new_cases=True)
    if not candidate.results.stopping_rule:
        policy = replace(policy, gate=suite.gate, alpha=suite.alpha)
    comparison = decide(baseline.results, candidate.results, policy).compared

    found = _find_blame(suite, candidate, baseline, comparison, max_calls)
    steps = _steps_after_blame(found, suite, candidate, baseline, comparison)
    # A report full of errors has no worse case, and must not read as a clean bill.
    undecided = not found.cases and comparison.verdict is not Verdict.HOLDS
    if undecided:
        why = command("compare", baseline_path, report_path, "--gate", comparison.gate)
        steps = [Step("The gate did not hold all the same. To see why:", why)]
    rendered = render_blame(found)
    text = "\n\n".join(filter(None, [rendered.text, steps_text(steps)]))
    click.echo("\n".join([text, *rendered.annotations]), err=as_json)
    if as_json:
        paths = {"report": str(report_path), "baseline": str(baseline_path)}
        click.echo(json.dumps(rendered.fields | paths, indent=2))
    likely = sum(bool(case.likely_changes) for case in found.cases)
    if undecided or found.unexplained > likely:
        raise click.exceptions.Exit(EXIT_UNDECIDED)


def _code_of(suite: Suite) -> set[str | tuple[str, ...] | None]:
    if (code := suite.code) is None:
        return set()
    return {code.python, code.function, tuple(code.command or ()), *code.check_files} - {None, ()}


def with_blame(found: Findings, suite: Suite) -> Findings:
    """Adds the blame for `run --blame`. No fault here may cost the gate its verdict."""
    if not (found.ruling.regressed and found.baseline and found.ruling.comparison):
        return found
    sides = (
        replace(found.candidate, path=found.paths["report"]),
        found.baseline,
        found.ruling.comparison,
    )
    try:
        blamed = _find_blame(suite, *sides)
    except (Exception, KeyboardInterrupt) as error:
        cause = describe(error) if isinstance(error, Exception) else "It was interrupted."
        warn(f"Blame did not finish. {cause}")
        return found
    steps = [step for step in found.steps if step.action is not Action.BLAME]
    steps = [*_steps_after_blame(blamed, suite, *sides), *steps]
    return replace(found, blame=render_blame(blamed), steps=steps)


def _find_blame(
    suite: Suite,
    candidate: Report,
    baseline: Report,
    comparison: Comparison,
    max_calls: int = DEFAULT_MAX_CALLS,
) -> Blame:
    """Says on stderr how many calls it expects, and then makes them."""
    suspects = suspects_of(comparison)
    if comparison.pairwise:
        if not (rivals := rivals_in(baseline)):
            raise Refused(f"{baseline.path} has no answers for the judge to compare with.")
        suspects = with_losses(suspects, comparison, rivals)
    environment = read_environment()
    return blame_regressions(
        suite,
        candidate,
        baseline,
        suspects,
        EngineOptions(environment, stall_seconds(environment)),
        max_calls=max_calls,
        announce=lambda plan: click.echo(f"{wrap(plan)}\n", err=True),
    )


def _steps_after_blame(
    found: Blame,
    suite: Suite,
    candidate: Report,
    baseline: Report,
    comparison: Comparison,
) -> list[Step]:
    baseline_path, steps = baseline.path or suite.baseline_path, []
    if found.more_calls:
        files = ["--report", candidate.path] if candidate.path else []
        if baseline_path != suite.baseline_path:
            files += ["--baseline", baseline_path]
        again = command("blame", suite.path, *files, "--max-calls", found.more_calls)
        steps.append(Step("To allow more calls:", again))
    if found.needs_bisecting:
        flags = ["--allow-new-cases"] if comparison.added else []
        is_served = candidate.experiment.provider == "HTTP"
        steps += _steps_to_bisect(suite.path, baseline_path, *flags, is_served=is_served)
    return steps


def _steps_to_bisect(
    suite_path: Path, baseline_path: Path, *flags: object, is_served: bool
) -> list[Step]:
    """`is_served` says that the application is a server, which a checkout does not restart."""
    suite, baseline = _from_the_top(suite_path), _from_the_top(baseline_path)
    approved = shlex.join(["git", "log", "-1", "--format=%H", "--", str(baseline)])
    run = command("run", suite, "--baseline", baseline, "--require-baseline", *flags)
    restart = " Put what restarts your application before `evalreg`." if is_served else ""
    return [
        Step(
            "In the repository's top folder, start from the commit that approved the baseline:",
            f'git bisect start HEAD "$({approved})"',
        ),
        Step(
            f"Then find the commit to blame, and end with `git bisect reset`.{restart}",
            shlex.join(["git", "bisect", "run", "sh", "-c", f"{run}; {_FOR_GIT}"]),
        ),
    ]


def _from_the_top(path: Path) -> Path:
    """Makes the path relative to the repository's top folder, where Git runs the command."""
    whole = path.parent.resolve() / path.name
    top = next((folder for folder in whole.parents if (folder / ".git").exists()), None)
    return whole.relative_to(top) if top else path
