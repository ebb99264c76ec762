"""The comparison page: the verdict, what changed, and then the cases, worst first."""

from collections import Counter
from dataclasses import replace
from typing import Any

from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect

from evaluation.comparison.cases import CaseComparison, Outcome
from evaluation.comparison.compare import Comparison
from evaluation.comparison.differences import version_differences
from evaluation.comparison.gate import Gate, Verdict
from evaluation.comparison.results import Results, baseline_fault
from evaluation.comparison.ruling import Action, Ruling
from evaluation.comparison.sequential.course import spending_summary
from registry.admin.baselines.approve import ApprovalForm, suggested_approval
from registry.admin.comparison.menus import awaiting_approval, default_baseline, menu_choices
from registry.admin.shared.diffs import prompt_diff, settings_diff
from registry.admin.shared.findings import Mark, marked, missed_regression, remember
from registry.admin.shared.links import row_from_query, url
from registry.admin.shared.measures import measures
from registry.admin.shared.pace import pace
from registry.admin.shared.pages import Page
from registry.admin.shared.pairs import BATCHES, Pair
from registry.admin.shared.plots import interval_plot
from registry.models import Workflow
from registry.queries import review_queues
from registry.queries.baselines import current_baselines
from registry.queries.batches import lacks_cases

MOST_NAMES = 50
ORDER = {mark: place for place, mark in enumerate(Mark)}


class ComparisonPage(Page):
    template = "registry/compare/page.html"
    title = "Compare"
    section = "compare"

    def get(self, request: HttpRequest, **_: Any) -> HttpResponseBase:
        given = request.GET
        # One menu offers both batches and baselines, so its value says which it is.
        side, _colon, pk = given.get("against", "").partition(":")
        if side in ("baselineId", "baselineBatchId", "snapshot"):
            chosen = {side: pk, "candidateBatchId": given.get("candidateBatchId")}
            chosen |= {name: given.get(name) for name in ("gate", "alpha")}
            return HttpResponseRedirect(url("compare", **chosen))
        if given.get("baselineId") or given.get("baselineBatchId"):
            return self.show(**self._compared(Pair.from_request(request)))
        candidate = row_from_query(request, "candidateBatchId", BATCHES)
        if candidate and candidate.snapshot_id:
            pair = Pair.of_push(candidate).with_gate_from(request)
            return self.show(**self._compared(pair))
        if candidate and (against := default_baseline(candidate)):
            return HttpResponseRedirect(Pair.of(against, candidate).with_gate_from(request).url)
        if candidate:
            return self.show(**menu_choices(candidate.workflow, candidate))
        if workflow := row_from_query(request, "workflowId", Workflow.objects.all()):
            return self.show(**menu_choices(workflow))
        workflows = Workflow.objects.filter(pk__in=BATCHES.values("workflow")).order_by("name_key")
        if len(workflows) == 1:
            return self.show(**menu_choices(workflows[0]))
        return self.show(workflows=workflows)

    def _compared(self, pair: Pair) -> dict[str, Any]:
        ruling, candidate = pair.decide(), pair.candidate
        comparison = ruling.compared
        found = remember(pair, comparison)
        outcome = self.request.GET.get("outcome", "")
        outcome = outcome if found.cases.get(outcome) else ""
        cases = [each for each in marked(comparison) if outcome in ("", each[0])]
        current = current_baselines(candidate.workflow.baselines.all())
        return menu_choices(candidate.workflow, candidate, pair) | {
            "title": f"{candidate} against {pair.against}",
            "pair": pair,
            "comparison": comparison,
            "reasons": comparison.verdict_reasons if candidate.rule else _reasons(comparison),
            "buttons": _buttons(pair, ruling),
            "noise": comparison.statistics.summary(first_runs=bool(comparison.course)),
            "spending": comparison.course and spending_summary(comparison.course),
            "gates": [(gate, replace(pair, gate=gate).url) for gate in Gate],
            "interval": interval_plot(comparison.statistics),
            "usage": _usage(comparison),
            "measures": measures(comparison.baseline, comparison.candidate),
            "refusal": _refusal(pair, comparison),
            "outdated": (outdated := pair.outdated(comparison)),
            "rescorable": outdated and not any(batch.stopping_rule for batch in outdated),
            "lacks_cases": not pair.snapshot and lacks_cases(candidate),
            "to_top_up": [batch for batch in pair.sides if batch.stopping_rule],
            "running": [(batch, pace(batch)) for batch in pair.sides if batch.is_open],
            "prompt_diff": prompt_diff(pair.baseline.prompt_version, candidate.prompt_version),
            "settings_diff": settings_diff(pair.baseline, candidate),
            "found": found,
            "missed_regression": missed_regression(pair, found),
            "counts": [_case_counts(side) for side in (comparison.baseline, comparison.candidate)],
            "outcome": outcome,
            "page": self.paged(sorted(cases, key=_severity)),
            "to_review": len(set(found.runs.values())),
            "failed_by_reviewers": (pair.approval or pair.snapshot)
            and review_queues.failed_by_reviewers([candidate.pk]).count(),
            "superseded": pair.approval and pair.approval not in current,
            "renews": awaiting_approval(pair),
            "renewal_fault": baseline_fault(comparison.baseline),
            "approval_form": ApprovalForm(initial=suggested_approval(candidate, pair.approval)),
            "approval_fault": baseline_fault(comparison.candidate)
            or (comparison.candidate.checks_nothing and "has no check in any case"),
        }


def _buttons(pair: Pair, ruling: Ruling) -> list[tuple[str, str]]:
    """The label and address of each next step for which the page has no standing form."""
    links = {Action.BE_STRICT: ("Hold to the strict gate", replace(pair, gate=Gate.STRICT).url)}
    found = (links[step.action] for step in ruling.steps if step.action in links)
    return [(label, address) for label, address in found if address != pair.url]


def _reasons(comparison: Comparison) -> list[str]:
    """The outcome's reasons are briefer, and explain the strict verdict while the two agree."""
    unexplained = comparison.verdict is not Verdict.HOLDS and comparison.outcome in (
        Outcome.UNCHANGED,
        Outcome.IMPROVED,
    )
    by_outcome = comparison.gate is Gate.STRICT and not unexplained
    return comparison.reasons if by_outcome else comparison.verdict_reasons


def _usage(comparison: Comparison) -> list[tuple[str, str | None, str | None]]:
    before, after = comparison.baseline.usage.rows(), comparison.candidate.usage.rows()
    return [(label, before.get(label), after.get(label)) for label in before | after]


def _case_counts(results: Results) -> Counter[str]:
    """Counts the cases by status. A case has passed when all its runs have."""
    return Counter(case.status for case in results.cases)


def _severity(row: tuple[Mark, CaseComparison]) -> tuple[Any, ...]:
    mark, case = row
    return (
        ORDER[mark],
        not case.violations,
        not case.answered_worse,
        -abs(float(case.score_delta or 0)),
    )


def _refusal(pair: Pair, comparison: Comparison) -> dict[str, Any] | None:
    """Which cases keep the two sides from being compared, and what can be done about it."""
    kinds = {
        "Changed": comparison.changed,
        "Added": comparison.added,
        "Removed": comparison.removed,
    }
    found = version_differences(comparison.baseline, comparison.candidate)
    if not (found.ruleset_differs or found.judge_differs or any(kinds.values())):
        return None
    ids = {case.name: case.case_id for case in comparison.cases}
    return {
        "lists": [
            (
                kind,
                [(name, ids.get(name)) for name in names[:MOST_NAMES]],
                len(names[MOST_NAMES:]),
            )
            for kind, names in kinds.items()
            if names
        ],
        "judges_differ": found.judge_differs or any(map(pair.had_another_judge, pair.sides)),
    }
