"""The comparison page: what it offers and what it shows."""

from dataclasses import replace
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect

from evaluation.comparison.gate import WORST_FIRST, Gate, Verdict
from registry.admin.approvals import ApprovalForm, approval_options
from registry.admin.queues import remember_queue
from registry.admin.shared.answers import shown_output
from registry.admin.shared.diffs import application_diff, prompt_diff, settings_diff
from registry.admin.shared.figures import interval_plot, pace
from registry.admin.shared.pages import Fragment, Page, row_from_query, url
from registry.admin.shared.pairs import BATCHES, Pair, recent_batches
from registry.models import Baseline, EvaluationBatch, Result, Workflow
from registry.queries import review_queues
from registry.queries.baselines import current_baselines
from registry.queries.batch_figures import lacks_cases
from registry.queries.findings import CaseList
from registry.queries.lineage import Lineage, descendants
from registry.services import verdicts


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
        if candidate and verdicts.is_left_to_worker(candidate):
            return self.show(candidate=candidate, awaits_worker=True)
        if candidate and candidate.snapshot_id:
            pair = Pair.of_push(candidate).with_gate_from(request)
            return self.show(**self._compared(pair))
        if candidate and (usual := _usual_pair(candidate)):
            if candidate.total_runs > verdicts.LARGE and not (candidate.is_open or usual.stored):
                return self.show(**_menu_choices(candidate.workflow, candidate, usual), slow=True)
            return HttpResponseRedirect(usual.with_gate_from(request).url)
        if candidate:
            return self.show(**_menu_choices(candidate.workflow, candidate))
        if workflow := row_from_query(request, "workflowId", Workflow.objects.all()):
            return self.show(**_menu_choices(workflow))
        workflows = Workflow.objects.filter(pk__in=BATCHES.values("workflow")).order_by("name_key")
        if len(workflows) == 1:
            return self.show(**_menu_choices(workflows[0]))
        return self.show(workflows=workflows)

    def _compared(self, pair: Pair) -> dict[str, Any]:
        found, candidate = pair.compared.found, pair.candidate
        outcome = self.request.GET.get("outcome", "")
        outcome = outcome if found.cases.get(outcome) else ""
        menus = _menu_choices(candidate.workflow, candidate, pair)
        current = menus["current"]
        outdated, is_unjudged = pair.outdated(), found.judged and found.judged["is_unjudged"]
        superseded = pair.approval and pair.approval not in current
        successors = (each for each in current if each.name == pair.against)
        todays = superseded and (next(successors, None) or _todays_baseline(candidate))
        strict = found.suggests_strict and found.gate is not Gate.STRICT
        return menus | {
            "title": f"{candidate} against {pair.against}",
            "pair": pair,
            "found": found,
            "strict_url": strict and replace(pair, gate=Gate.STRICT).url,
            "may_judge": pair.approval in current and is_unjudged,
            "is_unjudged": is_unjudged,
            "gates": [(gate, replace(pair, gate=gate).url) for gate in Gate],
            "interval": interval_plot(found.interval),
            "measures": found.measures,
            "refusal": _refusal(pair),
            "outdated": outdated,
            "only_rules_changed": outdated and pair.only_rules_changed(),
            "rescorable": outdated and not any(batch.stopping_rule for batch in outdated),
            "lacks_cases": not pair.snapshot and lacks_cases(candidate),
            "to_top_up": [batch for batch in pair.sides if batch.stopping_rule],
            "running": [(batch, pace(batch)) for batch in pair.sides if batch.is_open],
            "prompt_diff": prompt_diff(pair.baseline.prompt_version, candidate.prompt_version),
            "application_diff": found.edits and application_diff(found.edits),
            "settings_diff": settings_diff(pair.baseline, candidate),
            # A batch that is compared with itself can still miss a threshold, or have errors.
            "tests_nothing": pair.baseline == candidate and found.verdict is Verdict.HOLDS,
            "worse_verdict": _worse_verdict(pair),
            "outcome": outcome,
            "case_count": sum(found.cases.values()),
            "page": self.paged(CaseList(pair.compared, outcome)),
            "to_review": len(set(remember_queue(pair).values())),
            "failed_by_reviewers": (pair.approval or pair.snapshot)
            and review_queues.failed_by_reviewers([candidate.pk]).count(),
            "superseded": superseded,
            "todays": todays and Pair.of(todays, candidate),
            "renews": _awaiting_approval(pair),
            "approval_form": ApprovalForm(
                **approval_options(candidate, pair.snapshot or pair.approval or pair.baseline)
            ),
            "approval_fault": found.candidate.fault
            or (found.checks_nothing and "has no check in any case"),
        }


def _usual_pair(candidate: EvaluationBatch) -> Pair | None:
    """The comparison that decided the batch's verdict, or else the likeliest one."""
    if row := next(iter(verdicts.ensure_verdict(candidate).stored_comparisons), None):
        return Pair.of_stored(row, candidate)
    against = candidate.baseline or _todays_baseline(candidate)
    return Pair.of(against, candidate) if against else None


def _todays_baseline(candidate: EvaluationBatch) -> Baseline | EvaluationBatch | None:
    approvals = current_baselines(candidate.workflow.baselines.exclude(batch=candidate))
    if approval := approvals.order_by("pk").last():
        return approval
    lineage = Lineage([candidate.workflow_id])
    experiments = lineage.finished().get(candidate.workflow_id, [])
    earlier = [pk for pk in experiments if lineage.original(pk) < lineage.original(candidate.pk)]
    return BATCHES.get(pk=earlier[-1]) if earlier else None


def _worse_verdict(pair: Pair) -> dict[str, Any] | None:
    """The batch's own verdict, if this comparison with a baseline looks better than that."""
    candidate, shown = pair.candidate, pair.compared.found.verdict
    if not (pair.approval or pair.snapshot) or pair.is_one_experiment or not candidate.verdict:
        return None
    if WORST_FIRST.index(candidate.verdict) >= WORST_FIRST.index(shown):
        return None
    deciding = (row for row in candidate.stored_comparisons if row.verdict == candidate.verdict)
    row = next(deciding, None)
    return {"pair": row and Pair.of_stored(row, candidate)}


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
    current = [*current_baselines(workflow.baselines.all())]
    approvals = {*current, pair and pair.approval}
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
        "current": current,
        "candidate": candidate,
        "against": against,
    }


def _newest_first(rows: set[Any]) -> list[Any]:
    return sorted(filter(None, rows), key=lambda row: -row.pk)


def _refusal(pair: Pair) -> dict[str, Any] | None:
    """Which cases keep the two sides from being compared, and what can be done about it."""
    found = pair.compared.found
    if not (found.rules_differ or found.judges_differ or found.differing):
        return None
    judges_differ = found.judges_differ or any(map(pair.had_another_judge, pair.sides))
    return {"lists": found.differing, "judges_differ": judges_differ}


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
