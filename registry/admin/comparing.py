"""The comparison page: what it offers, what it shows, and making its sides fit to compare."""

from collections import Counter
from dataclasses import replace
from typing import Any

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect

from evaluation.comparison.cases import CaseComparison, Outcome
from evaluation.comparison.compare import Comparison
from evaluation.comparison.differences import version_differences
from evaluation.comparison.gate import Gate, Verdict
from evaluation.comparison.pairwise import Doubt
from evaluation.comparison.results import Results, baseline_fault, run_fault
from evaluation.comparison.ruling import Action, Ruling
from evaluation.comparison.sequential.course import spending_summary
from evaluation.comparison.with_pairwise import pairwise_headline
from evaluation.planner import REFRESH, RESCORE, RETRY, TOP_UP
from registry.admin.approvals import ApprovalForm, approval_options
from registry.admin.shared.answers import shown_output
from registry.admin.shared.diffs import application_diff, prompt_diff, settings_diff
from registry.admin.shared.figures import interval_plot, measures, pace
from registry.admin.shared.pages import ActionPage, Fragment, Page, page_of, row_from_query, url
from registry.admin.shared.pairs import BATCHES, Pair, recent_batches
from registry.admin.shared.verdicts import Mark, marked, missed_regression, remember
from registry.errors import InvalidState
from registry.models import Baseline, EvaluationBatch, Result, Workflow
from registry.queries import review_queues
from registry.queries.applications import application_changes
from registry.queries.baselines import current_baselines
from registry.queries.batch_figures import Lineage, checks_errored, descendants, lacks_cases
from registry.services.reruns import rerun, rerun_all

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
        if candidate and (against := _default_baseline(candidate)):
            return HttpResponseRedirect(Pair.of(against, candidate).with_gate_from(request).url)
        if candidate:
            return self.show(**_menu_choices(candidate.workflow, candidate))
        if workflow := row_from_query(request, "workflowId", Workflow.objects.all()):
            return self.show(**_menu_choices(workflow))
        workflows = Workflow.objects.filter(pk__in=BATCHES.values("workflow")).order_by("name_key")
        if len(workflows) == 1:
            return self.show(**_menu_choices(workflows[0]))
        return self.show(workflows=workflows)

    def _compared(self, pair: Pair) -> dict[str, Any]:
        ruling, candidate = pair.decide(), pair.candidate
        comparison = ruling.compared
        found = remember(pair, comparison)
        outcome = self.request.GET.get("outcome", "")
        outcome = outcome if found.cases.get(outcome) else ""
        cases = [each for each in marked(comparison) if outcome in ("", each[0])]
        current = current_baselines(candidate.workflow.baselines.all())
        outdated = pair.outdated(comparison)
        edits = application_changes(pair.snapshot or pair.baseline, candidate)
        return _menu_choices(candidate.workflow, candidate, pair) | {
            "title": f"{candidate} against {pair.against}",
            "pair": pair,
            "comparison": comparison,
            "reasons": comparison.verdict_reasons if candidate.rule else _reasons(comparison),
            "buttons": _buttons(pair, ruling),
            "pairwise_headline": pairwise_headline(comparison),
            "may_judge": pair.approval in current and _is_unjudged(comparison),
            "is_unjudged": _is_unjudged(comparison),
            "noise": comparison.statistics.summary(first_runs=bool(comparison.course)),
            "spending": comparison.course and spending_summary(comparison.course),
            "gates": [(gate, replace(pair, gate=gate).url) for gate in Gate],
            "interval": interval_plot(comparison.statistics),
            "usage": _usage(comparison),
            "measures": measures(comparison.baseline, comparison.candidate, comparison.thresholds),
            "refusal": _refusal(pair, comparison),
            "outdated": outdated,
            "rescorable": outdated and not any(batch.stopping_rule for batch in outdated),
            "lacks_cases": not pair.snapshot and lacks_cases(candidate),
            "to_top_up": [batch for batch in pair.sides if batch.stopping_rule],
            "running": [(batch, pace(batch)) for batch in pair.sides if batch.is_open],
            "prompt_diff": prompt_diff(pair.baseline.prompt_version, candidate.prompt_version),
            "application_diff": edits and application_diff(edits),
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
            "renews": _awaiting_approval(pair),
            "renewal_fault": baseline_fault(comparison.baseline),
            "approval_form": ApprovalForm(
                **approval_options(candidate, pair.snapshot or pair.approval or pair.baseline)
            ),
            "approval_fault": baseline_fault(comparison.candidate)
            or (comparison.candidate.checks_nothing and "has no check in any case"),
        }


def _default_baseline(candidate: EvaluationBatch) -> Baseline | EvaluationBatch | None:
    if candidate.baseline:
        return candidate.baseline
    approvals = current_baselines(candidate.workflow.baselines.exclude(batch=candidate))
    if approval := approvals.order_by("pk").last():
        return approval
    lineage = Lineage([candidate.workflow_id])
    experiments = lineage.finished().get(candidate.workflow_id, [])
    earlier = [pk for pk in experiments if lineage.origin(pk) < lineage.origin(candidate.pk)]
    return BATCHES.get(pk=earlier[-1]) if earlier else None


def _awaiting_approval(pair: Pair) -> Baseline | None:
    """The baseline that the pair's first side is a rescore or a refresh of."""
    if pair.approval or not pair.baseline.parent_id:
        return None
    baselines = current_baselines(pair.candidate.workflow.baselines.order_by("-pk"))
    return next((b for b in baselines if pair.baseline in descendants(b.batch)), None)


def _menu_choices(
    workflow: Workflow, candidate: EvaluationBatch | None = None, pair: Pair | None = None
) -> dict[str, Any]:
    """The menus' choices. They include the two sides being compared, however old those are."""
    batches = {*recent_batches(workflow), candidate, *(pair.sides if pair else ())}
    approvals = {*current_baselines(workflow.baselines.all()), pair and pair.approval}
    offered, named = _newest_first(batches), _newest_first(approvals)
    likely = sorted(offered, key=lambda batch: not batch.is_complete)
    if not candidate:  # the newest experiment, whichever batch was rescored since
        newest = Lineage([workflow.pk]).finished().get(workflow.pk, [])[-1:]
        candidate = next((each for each in likely if each.pk in newest), next(iter(likely), None))
    others = [each for each in (*named, *likely) if each != candidate]
    against = (pair.approval or pair.baseline) if pair else next(iter(others), None)
    return {
        "workflow": workflow,
        "offered": offered,
        "approvals": named,
        "candidate": candidate,
        "against": against,
    }


def _newest_first(rows: set[Any]) -> list[Any]:
    return sorted(filter(None, rows), key=lambda row: -row.pk)


def _buttons(pair: Pair, ruling: Ruling) -> list[tuple[str, str]]:
    """The label and address of each next step for which the page has no standing form."""
    links = {Action.BE_STRICT: ("Hold to the strict gate", replace(pair, gate=Gate.STRICT).url)}
    found = (links[step.action] for step in ruling.steps if step.action in links)
    return [(label, address) for label, address in found if address != pair.url]


def _is_unjudged(comparison: Comparison) -> bool:
    found = comparison.pairwise
    return bool(found and found.doubt is Doubt.UNJUDGED and not run_fault(comparison.candidate))


def _reasons(comparison: Comparison) -> list[str]:
    """Prefers the outcome's briefer reasons, as long as they explain the strict verdict."""
    looks_fine = comparison.outcome in (Outcome.UNCHANGED, Outcome.IMPROVED)
    if comparison.gate is Gate.STRICT and (comparison.verdict is Verdict.HOLDS or not looks_fine):
        return comparison.reasons
    return comparison.verdict_reasons


def _usage(comparison: Comparison) -> list[tuple[str, str | None, str | None]]:
    before, after = (side.usage.rows() for side in comparison.priced)
    return [(label, before.get(label), after.get(label)) for label in before | after]


def _case_counts(results: Results) -> Counter[str]:
    """Counts the cases by status. A case has passed when all its runs have."""
    return Counter(case.status for case in results.checked.cases)


def _severity(row: tuple[Mark, CaseComparison]) -> tuple[Any, ...]:
    mark, case = row
    change = abs(float(case.score_delta or 0))
    return not case.lost, ORDER[mark], not case.violations, not case.answered_worse, -change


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
            (kind, [(name, ids.get(name)) for name in names[:MOST_NAMES]], len(names[MOST_NAMES:]))
            for kind, names in kinds.items()
            if names
        ],
        "judges_differ": found.judge_differs or any(map(pair.had_another_judge, pair.sides)),
    }


class CaseOutputs(Fragment):
    """Shows a case's answer on each side: the first repeat that did not pass, if any."""

    template = "registry/compare/outputs.html"

    def context(self) -> dict[str, Any]:
        pair = Pair.from_request(self.request)
        before, after = map(_with_evidence, pair.results(self.kwargs["pk"]))
        lost = self.request.GET.get("repeat")  # the one that the judge's reason is about
        old, new = (
            min(side, key=lambda r: (str(r.run.repeat) != lost, r.passed), default=None)
            for side in (before, after)
        )
        either = new or old
        sides = [
            ("Baseline", old and shown_output(old, new), before),
            ("Candidate", new and shown_output(new, old), after),
        ]
        alone = self.request.GET.get("side") == "baseline"  # as on a run's review page
        return {
            "revision": either and either.run.revision,
            "sides": sides[:1] if alone else sides,
            "alone": alone,
        }


def _with_evidence(results: QuerySet[Result] | list[Result]) -> list[Result]:
    if isinstance(results, list):  # A snapshot's results are not in the database.
        return results
    related = results.select_related("answer", "author", "run__revision", "run__checks_result")
    return list(related.order_by("run"))


class PairAction(ActionPage):
    def origin(self) -> str:
        return Pair.from_request(self.request).url

    def stored_pair(self) -> Pair:
        if (pair := Pair.from_request(self.request)).snapshot:
            raise InvalidState("This baseline lives in a repository. Run its suite again there.")
        return pair


class RetryPair(PairAction):
    def act(self) -> str:
        pair = self.stored_pair()
        errored = [batch for batch in pair.sides if checks_errored(batch)]
        if not errored:
            raise InvalidState("No run of either side errored.")
        new = rerun_all(RETRY, errored)
        notice = [f"Batch {batch.pk} is the retry of batch {old.pk}." for old, batch in new.items()]
        messages.success(self.request, " ".join(notice))
        return _continued(pair, new)


class TopUpPair(PairAction):
    def act(self) -> str:
        pair = Pair.from_request(self.request)
        batch = rerun(TOP_UP, pair.candidate)
        messages.success(self.request, f"{batch} is batch {pair.candidate.pk}, topped up.")
        return page_of(batch) if pair.snapshot else _continued(pair, {pair.candidate: batch})


class JudgePair(PairAction):
    def act(self) -> str:
        if not (pair := self.stored_pair()).approval:
            raise InvalidState(f"Approve {pair.against} as a baseline, to judge against it.")
        batch = rerun(RESCORE, pair.candidate, baseline=pair.approval.name)
        messages.success(self.request, f"{batch} has the answers of batch {pair.candidate.pk}.")
        return _continued(pair, {pair.candidate: batch})


class RefreshPair(PairAction):
    def act(self) -> str:
        pair = self.stored_pair()
        new_side = pair.candidate
        made = rerun_all(
            REFRESH,
            pair.sides,
            judge=pair.judge,
            user_model=new_side.user_model or pair.baseline.user_model,
            pairwise=new_side.pairwise,
        )
        if not (new := {old: batch for old, batch in made.items() if batch != old}):
            raise InvalidState("Both sides have today's cases already.")
        notice = [f"Batch {b.pk} is batch {old.pk} on today's cases." for old, b in new.items()]
        messages.success(self.request, " ".join(notice))
        return _continued(pair, new)


class RescorePair(PairAction):
    def act(self) -> str:
        pair = self.stored_pair()
        new = rerun_all(
            RESCORE,
            pair.outdated(pair.decide().compared),
            judge=pair.judge,
            pairwise=pair.candidate.pairwise,
        )
        if not new:
            raise InvalidState("Both sides were scored under today's checks already.")
        notice = [
            f"{old} {'is being' if batch.is_open else 'was'} rescored as batch {batch.pk}."
            for old, batch in new.items()
        ]
        if pair.approval and pair.baseline in new:
            notice.append(f"The baseline {pair.approval} stays as it is until another is approved.")
        messages.success(self.request, " ".join(notice))
        return _continued(pair, new)


def _continued(pair: Pair, new: dict[EvaluationBatch, EvaluationBatch]) -> str:
    """The page of the same comparison, with the batches that were made from its sides."""
    against = new.get(pair.baseline) or pair.approval or pair.baseline
    return pair.with_sides(against, new.get(pair.candidate, pair.candidate)).url
