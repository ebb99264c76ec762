import json
from pathlib import Path

import click

from evaluation.blame.coverage import DEFAULT_MAX_CALLS, find_coverage
from evaluation.comparison.ruling import EXIT_UNDECIDED
from evaluation.engine.engine import EngineOptions
from evaluation.engine.environment import read_environment, stall_seconds
from evaluation.gating.shell import command
from evaluation.rendering.coverage import coverage_fields, coverage_text
from evaluation.rendering.findings import Step
from evaluation.rendering.text import steps_text
from evaluation.rendering.wrapping import wrap
from evaluation.suites.plan import plan_new_run
from evaluation.suites.suite import Suite, load_suite
from registry import __version__
from registry.cli.base import Refused
from registry.cli.options import FILE


@click.command()
@click.argument("suite_path", metavar="SUITE", type=FILE)
@click.option(
    "--max-calls",
    type=click.IntRange(min=1),
    default=DEFAULT_MAX_CALLS,
    show_default=True,
    help="The most calls to make, the judge's included.",
)
@click.option(
    "--run-tools", is_flag=True, help="Let an application's real tools run under a weakened prompt."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON alone on stdout.")
def coverage(suite_path: Path, max_calls: int, run_tools: bool, as_json: bool) -> None:
    """Find the prompt's sentences and tools that no case would miss.

    Exits 0 when every part is guarded or untested, 2 for a bad file and 3 otherwise.
    """
    suite, environment = load_suite(suite_path), read_environment()
    if refusal := _refusal(suite, run_tools=run_tools):
        raise Refused(refusal)
    if faults := plan_new_run(suite, tool_version=__version__).setup_faults(environment):
        raise Refused(" ".join(faults))
    found = find_coverage(
        suite,
        EngineOptions(environment, stall_seconds(environment)),
        max_calls=max_calls,
        announce=lambda plan: click.echo(f"{wrap(plan)}\n", err=True),
    )
    more = max(3 * max_calls, DEFAULT_MAX_CALLS)
    again = command("coverage", suite_path, *["--run-tools"] * run_tools, "--max-calls", more)
    steps = [Step("To allow more calls:", again)] if found.ran_out else []
    click.echo("\n\n".join(filter(None, [coverage_text(found), steps_text(steps)])), err=as_json)
    if as_json:
        click.echo(json.dumps(coverage_fields(found), indent=2))
    if not found.is_complete:
        raise click.exceptions.Exit(EXIT_UNDECIDED)


def _refusal(suite: Suite, *, run_tools: bool) -> str | None:
    experiment = suite.experiment
    if experiment.is_manual or experiment.provider == "HTTP":
        return (
            f"evalreg cannot edit the prompts behind `provider: {experiment.provider}`. Coverage "
            "needs a model, or a function or a command with `observe: true`."
        )
    if experiment.calls_application and not experiment.observe:
        return "evalreg cannot see this application's prompts. Add `observe: true` to the suite."
    if experiment.calls_application and not run_tools:
        return (
            "Coverage takes rules out of the prompt while the application's real tools run. Point "
            f"those at test data, and then run:\n  {command('coverage', suite.path, '--run-tools')}"
        )
    if experiment.pairwise:
        return (
            "Coverage goes by checks, so it would call a sentence untested that only the pairwise "
            "judge would miss. Run it on a suite with checks and no `pairwise`."
        )
    return None
