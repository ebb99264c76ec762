"""The comparison page: the verdict, what changed, and then the cases, worst first."""

from collections import Counter
from dataclasses import replace
from typing import Any

from django.contrib import messages
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect

from evaluation.comparison.compare import WORST_FIRST, CaseComparison, Comparison
from evaluation.comparison.gate import Gate
from evaluation.comparison.results import baseline_fault
from registry.admin import awaiting
from registry.admin.baselines import ApprovalForm, suggested_name
from registry.admin.diffs import prompt_diff, settings_diff
from registry.admin.lineage import Lineage
from registry.admin.links import asked_for, url
from registry.admin.outputs import shown_output
from registry.admin.pages import Action, Fragment, Page
from registry.admin.pairs import BATCHES, Pair
from registry.admin.plot import interval_plot
from registry.errors import InvalidState
from registry.models import Baseline, EvaluationBatch, Result, Workflow
from registry.queries.baselines import current_baselines
from registry.services import reruns

OFFERED = 100
NAMED = 50


class ComparisonPage(Page):
    template = "registry/compare/page.html"
    title = "Compare"
    section = "compare"

    def get(self, request: HttpRequest, **_: Any) -> HttpResponseBase:
        given = request.GET
        # One menu offers both batches and baselines, so its value says which it is.
        side, _colon, pk = given.get("against", "").partition(":")
        if side in ("baselineId", "baselineBatchId"):
            chosen = {side: pk, "candidateBatchId": given.get("candidateBatchId")}
            chosen |= {name: given.get(name) for name in ("gate", "alpha")}
            return HttpResponseRedirect(url("compare", **chosen))
        if given.get("baselineId") or given.get("baselineBatchId"):
            return self.show(**self._compared(Pair.named_in(request)))
        candidate = asked_for(request, "candidateBatchId", BATCHES)
        if candidate and (against := _natural_baseline(candidate)):
            return HttpResponseRedirect(Pair.of(against, candidate).under_gate_in(request).url)
        if candidate:
            return self.show(**_offer(candidate.workflow, candidate))
        if workflow := asked_for(request, "workflowId", Workflow.objects.all()):
            return self.show(**_offer(workflow))
        workflows = Workflow.objects.filter(pk__in=BATCHES.values("workflow")).order_by("name_key")
        if len(workflows) == 1:
            return self.show(**_offer(workflows[0]))
        return self.show(workflows=workflows)

    def _compared(self, pair: Pair) -> dict[str, Any]:
        comparison, candidate = pair.compare(), pair.candidate
        tally = Counter(case.outcome for case in comparison.cases)
        outcome = self.request.GET.get("outcome", "")
        cases = [
            case for case in comparison.cases if outcome not in tally or case.outcome == outcome
        ]
        name = {"name": pair.approval.name} if pair.approval else suggested_name(candidate)
        return _offer(candidate.workflow, candidate, pair) | {
            "title": f"{candidate} against {pair.approval or str(pair.baseline).lower()}",
            "pair": pair,
            "comparison": comparison,
            "reasons": comparison.reasons
            if pair.gate is Gate.STRICT
            else comparison.verdict_reasons,
            "gates": [(gate, replace(pair, gate=gate).url) for gate in Gate],
            "interval": interval_plot(comparison.statistics),
            "usage": _usage(comparison),
            "refusal": _refusal(pair, comparison),
            "outdated": pair.outdated(),
            "running": [batch for batch in pair.sides if batch.is_open],
            "prompt_diff": prompt_diff(pair.baseline.prompt_version, candidate.prompt_version),
            "settings_diff": settings_diff(pair.baseline, candidate),
            "tabs": {each.value: tally[each] for each in WORST_FIRST},
            "outcome": outcome if outcome in tally else "",
            "page": self.paged(sorted(cases, key=_severity)),
            "to_review": len(awaiting.regressions(pair, comparison)),
            "approval_form": ApprovalForm(initial=name),
            "approval_fault": baseline_fault(comparison.candidate),
        }


def _usage(comparison: Comparison) -> list[tuple[str, str | None, str | None]]:
    before, after = comparison.baseline.usage.rows(), comparison.candidate.usage.rows()
    return [(label, before.get(label), after.get(label)) for label in before | after]


def _severity(case: CaseComparison) -> tuple[Any, ...]:
    delta = float(case.score_delta or 0)
    return WORST_FIRST.index(case.outcome), not case.answered_worse, -abs(delta)


def _natural_baseline(candidate: EvaluationBatch) -> Baseline | EvaluationBatch | None:
    approvals = current_baselines(candidate.workflow.baselines.exclude(batch=candidate))
    if approval := approvals.order_by("pk").last():
        return approval
    finished = BATCHES.filter(workflow=candidate.workflow, status__in=EvaluationBatch.COMPLETE)
    lineage = Lineage([candidate.workflow_id])
    experiments = lineage.experiments(finished.values_list("pk", flat=True))
    earlier = [pk for pk in experiments if lineage.origin(pk) < lineage.origin(candidate.pk)]
    return finished.get(pk=earlier[-1]) if earlier else None


def _offer(
    workflow: Workflow, candidate: EvaluationBatch | None = None, pair: Pair | None = None
) -> dict[str, Any]:
    """The menus' choices. What is being compared is among them, however old it is."""
    recent = BATCHES.filter(workflow=workflow).defer("prompt_version__prompt_text")
    batches = {*recent.order_by("-pk")[:OFFERED], candidate, pair and pair.baseline}
    approvals = {*current_baselines(workflow.baselines.all()), pair and pair.approval}
    offered, named = _newest_first(batches), _newest_first(approvals)
    likely = sorted(offered, key=lambda batch: not batch.is_complete)
    candidate = candidate or next(iter(likely), None)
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


def _refusal(pair: Pair, comparison: Comparison) -> dict[str, Any] | None:
    """Which cases keep the two sides from being compared, and what can be done about it."""
    kinds = {
        "Changed": comparison.changed,
        "Added": comparison.added,
        "Removed": comparison.removed,
    }
    rules_differ = pair.baseline.ruleset_version != pair.candidate.ruleset_version
    if not rules_differ and not any(kinds.values()):
        return None
    ids = {case.name: case.case_id for case in comparison.cases}
    return {
        "lists": [
            (kind, [(name, ids.get(name)) for name in names[:NAMED]], len(names[NAMED:]))
            for kind, names in kinds.items()
            if names
        ],
        "judges_differ": any(map(pair.had_another_judge, pair.sides)),
    }


class CaseOutputs(Fragment):
    """One case's two outputs. Of several repeats it shows the first that did not pass."""

    template = "registry/compare/outputs.html"

    def context(self) -> dict[str, Any]:
        pair = Pair.named_in(self.request)
        before, after = map(_with_evidence, pair.results(self.kwargs["pk"]))
        old, new = (min(side, key=lambda r: r.passed, default=None) for side in (before, after))
        either = new or old
        sides = [
            ("Baseline", old and shown_output(old, new), before),
            ("Candidate", new and shown_output(new, old), after),
        ]
        alone = self.request.GET.get("side") == "baseline"  # beside a run that is under review
        return {
            "revision": either and either.run.revision,
            "sides": sides[:1] if alone else sides,
            "alone": alone,
        }


def _with_evidence(results: QuerySet[Result]) -> list[Result]:
    related = results.select_related("answer", "author", "run__revision", "run__checks_result")
    return list(related.order_by("run"))


class RescorePair(Action):
    def origin(self) -> str:
        return Pair.named_in(self.request).url

    def act(self) -> str:
        pair = Pair.named_in(self.request)
        with transaction.atomic():
            new = {
                batch: reruns.rescore_batch(batch=batch, judge=pair.judge)
                for batch in pair.outdated()
            }
        if not new:
            raise InvalidState("Both sides were scored under today's checks already.")
        told = [
            f"{old} {'is being' if batch.is_open else 'was'} rescored as batch {batch.pk}."
            for old, batch in new.items()
        ]
        if pair.approval and pair.baseline in new:
            told.append(f"The baseline {pair.approval} stays as it is until another is approved.")
        messages.success(self.request, " ".join(told))
        against = new.get(pair.baseline) or pair.approval or pair.baseline
        candidate = new.get(pair.candidate, pair.candidate)
        return Pair.of(against, candidate).under_gate_in(self.request).url
