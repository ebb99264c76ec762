import gc
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, product
from math import prod
from pathlib import Path
from threading import Event

import click

from evaluation.common.errors import InvalidInput
from evaluation.common.phrases import counted
from evaluation.comparison.differences import version_differences
from evaluation.comparison.pairwise import find
from evaluation.comparison.pairwise_ranking import rank_pairwise
from evaluation.comparison.ranking import rank
from evaluation.comparison.results import baseline_fault
from evaluation.comparison.ruling import EXIT_UNDECIDED
from evaluation.comparison.spending import cost_today
from evaluation.engine.environment import read_environment
from evaluation.planner import MATRIX
from evaluation.rendering.matrix import Matrix, Variant, matrix_fields, render_matrix
from evaluation.reports.approved import load_baseline
from evaluation.reports.format import load_report
from evaluation.reports.recorded import RecordedRuns
from evaluation.reports.report import Report
from evaluation.suites.comparing import comparable
from evaluation.suites.document import parse_override
from evaluation.suites.keys import FILE_KEYS
from evaluation.suites.plan import Plan, plan_new_run
from evaluation.suites.reuse import (
    readable_answers,
    recent_reports,
    reuse_answers,
    with_regressions,
)
from evaluation.suites.rivals import ReportRivals, rivals_in
from evaluation.suites.suite import load_suite
from evaluation.suites.warnings import suite_warnings
from registry import __version__
from registry.cli.base import Refused
from registry.cli.options import FILE, warn
from registry.cli.running import check_suite, run_suite

MAX_VARIANTS = 100


@click.command()
@click.argument("suite_path", metavar="SUITE", type=FILE)
@click.option(
    "--set",
    "overrides",
    multiple=True,
    required=True,
    metavar="KEY=VALUE",
    help="A value to try. Give a key once for each of its values.",
)
@click.option("--afresh", is_flag=True, help="Keep no answer from earlier reports.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON alone on stdout.")
def matrix(suite_path: Path, overrides: tuple[str, ...], afresh: bool, as_json: bool) -> None:
    """Run every combination of models, prompts or settings, and rank them.

    It gates nothing, and always calls an application. Exits 3 when a variant is not ranked.
    """
    gc.set_threshold(100_000)
    combinations = _combinations(overrides)
    plans = [_plan(suite_path, typed) for typed in combinations]
    try:
        rank([plan.report.results for plan in plans])
    except InvalidInput as error:
        reasons = " ".join(error.fields["variants"])
        raise Refused(f"The variants must share their cases, checks and judge. {reasons}") from None
    pairwise, alpha = plans[0].experiment.pairwise, plans[0].suite.alpha
    if pairwise and len({plan.experiment.judge_version for plan in plans}) > 1:
        raise Refused("The variants must share their judge.")
    warn(*dict.fromkeys(warning for plan in plans for warning in suite_warnings(plan)))

    stop, variants = Event(), []
    rivals = _approved_answers(plans[0]) if pairwise else None
    whose = "the baseline's" if rivals else "variant 1's"
    shared = set(combinations[0]).intersection(*combinations[1:]) if len(plans) > 1 else set()
    for plan, typed in zip(plans, combinations, strict=True):
        if stop.is_set():
            raise KeyboardInterrupt
        label = " ".join(each for each in typed if each not in shared)
        ran = _run(plan.judged_against(rivals), stop, afresh=afresh)
        variant = Variant(dict(map(parse_override, typed)), label, *ran)
        if pairwise and (rivals := rivals or rivals_in(replace(variant.report, path=variant.path))):
            variant = variant._replace(
                pairwise=find(pairwise, rivals.results, variant.report.results, alpha)
            )
        variants.append(variant)

    findings = [variant.pairwise for variant in variants if variant.pairwise]
    results = [variant.report.results for variant in variants]
    ranking = rank(results, alpha, judge_follows=bool(findings))
    notes = []
    if findings:
        ranking = rank_pairwise(ranking, findings, alpha)
        notes.append(f"The wins, losses and ties are against {whose} answers.")
    kept = sum(variant.kept for variant in variants)
    note = f"Kept {counted(kept, 'answer')} from earlier reports. --afresh asks for them again."
    found = Matrix(variants, ranking, [*notes, note] if kept else notes)
    click.echo(render_matrix(found), nl=False, err=as_json)
    if as_json:
        click.echo(json.dumps(matrix_fields(found), indent=2))
    if not found.is_complete:
        raise click.exceptions.Exit(EXIT_UNDECIDED)


def _combinations(overrides: Sequence[str]) -> list[tuple[str, ...]]:
    values = defaultdict(list)
    for typed in dict.fromkeys(overrides):
        key, _ = parse_override(typed)
        values[FILE_KEYS.get(key, key)].append(typed)
    if (count := prod(map(len, values.values()))) > MAX_VARIANTS:
        raise Refused(f"That makes {count:,} variants. The limit is {MAX_VARIANTS}.")
    return list(product(*values.values()))


def _plan(suite_path: Path, typed: Sequence[str]) -> Plan:
    suite = load_suite(suite_path, dict(map(parse_override, typed)))
    plan = plan_new_run(suite, tool_version=__version__)
    if plan.experiment.is_manual:
        raise Refused("MANUAL calls no model, so it has no variants.")
    check_suite(plan, read_environment())
    return plan.for_purpose("matrix")


def _approved_answers(plan: Plan) -> ReportRivals | None:
    """The baseline's answers, if there is a baseline and it has today's cases."""
    if not (path := plan.suite.baseline_path).exists():
        return None
    baseline = comparable(load_baseline(path), plan.report, plan.suite)[0]
    return (
        None if version_differences(baseline.results, plan.report.results) else rivals_in(baseline)
    )


def _run(plan: Plan, stop: Event, *, afresh: bool) -> tuple[Report, Path, int]:
    kept = RecordedRuns()
    reports = iter(()) if afresh else recent_reports(plan)
    if latest := next(reports, None):
        found = readable_answers(chain([latest], reports))
        reuse = reuse_answers(plan.suite, plan.experiment, MATRIX, (), found)
        kept = reuse.kept
        if latest.path and latest.answers_digest == kept.digest() and _stands(latest, plan):
            return latest, latest.path, len(kept)
        for source in filter(None, set(chain.from_iterable(reuse.sources.values()))):
            plan = with_regressions(plan, load_report(source), kept, plan.suite.baseline_path)
    report, _, path = run_suite(plan, kept, stop)
    return report, path, len(kept)


def _stands(report: Report, plan: Plan) -> bool:
    """Whether scoring its answers again would only write the same report."""
    old, new = report.results, plan.report.results
    return (
        not (baseline_fault(old) or plan.needs_judge or plan.suite.code or new.pairwise)
        and (old.rubric_version, old.ruleset_version) == (new.rubric_version, new.ruleset_version)
        and (old.repeats, report.experiment.pricing) == (new.repeats, plan.experiment.pricing)
        and old.usage.cost == cost_today(old)
        and {(c.name, c.groups) for c in old.cases} == {(c.name, c.groups) for c in new.cases}
    )
