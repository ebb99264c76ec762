"""Retrying, topping up, refreshing and rescoring: a new batch from an old one's answers.

A finished batch never reopens, and no baseline moves, since that takes an approval.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from django.conf import settings
from django.db import transaction

from evaluation.common.errors import InvalidInput
from evaluation.common.phrases import listing
from evaluation.comparison.gate import Verdict
from evaluation.engine.engine import Engine, EngineOptions
from evaluation.experiments.settings import AUTO_REPEATS
from evaluation.planner import (
    ASK,
    LEAVE_OUT,
    REFRESH,
    RESCORE,
    RETRY,
    TOP_UP,
    Policy,
    Why,
    mixing_fault,
    plan_reuse,
)
from evaluation.scoring.score import RULESET_VERSION
from evaluation.suites.plan import ask_version
from registry.errors import InvalidState
from registry.models import MANUAL, BatchStatus, EvaluationBatch, EvaluationRun, RunStatus
from registry.queries.batch_figures import checks_errored
from registry.queries.batch_results import latest_results
from registry.queries.case_lists import ListedCase, listed_case, listed_cases
from registry.queries.comparisons import lacks_judgements
from registry.queries.engine_runs import RowAnswers, own_answer_ids, wanted_runs
from registry.queries.lineage import descendants
from registry.services.batch_status import lock_batch
from registry.services.batches import attach_rival, open_batch
from registry.services.experiments import (
    refuse_python_checks,
    require_prompt_fields,
    validate_experiment,
)
from registry.services.queue.leases import Lease, LeaseLost
from registry.services.recording.recorder import DatabaseRecorder
from registry.services.runs import execution_slot
from registry.services.shared_reviews import same_case

_UNDER_WAY = (BatchStatus.QUEUED, BatchStatus.RUNNING)
_OF_ONE_RUN = ("run", "startedAt", "pushedBy")
_START_AFRESH = "Start a new batch, which asks every case again."


def rerun(
    policy: Policy,
    batch: EvaluationBatch,
    *,
    judge: dict[str, Any] | None = None,
    user_model: dict[str, Any] | None = None,
    keep_reviews: bool = True,
    pairwise: dict[str, Any] | None = None,
    baseline: str | None = None,
) -> EvaluationBatch:
    """Gives the batch that does what the policy asks: one that exists, or else a new one.

    It asks the model's server for its version, so call it outside any transaction.
    """
    made = rerun_all(
        policy,
        [batch],
        judge=judge,
        user_model=user_model,
        keep_reviews=keep_reviews,
        pairwise=pairwise,
        baseline=baseline,
    )
    return made[batch]


def rerun_all(
    policy: Policy,
    batches: Sequence[EvaluationBatch],
    *,
    judge: dict[str, Any] | None = None,
    user_model: dict[str, Any] | None = None,
    keep_reviews: bool = True,
    pairwise: dict[str, Any] | None = None,
    baseline: str | None = None,
) -> dict[EvaluationBatch, EvaluationBatch]:
    """Does as `rerun` does for every batch, or for none if one of them is refused."""
    requests = [
        _Request(policy, old, _draft(policy, old, judge, user_model, pairwise, keep_reviews))
        for old in batches
    ]
    for request in requests:
        if baseline and not request.new.pairwise:
            raise InvalidInput({"baseline": ["It goes with pairwise."]})
        request.plan()
        attach_rival(request.new, request.cases, baseline)
    with transaction.atomic():
        # The locks make a simultaneous request wait and then find this one's batch. They also
        # hold off a review that would miss the new batch, and a prune of the kept answers.
        for batch_id in sorted(pk for request in requests for pk in request.batches_to_lock):
            lock_batch(batch_id)
        return {request.old: request.open() for request in requests}


def moved_model_fault(batch: EvaluationBatch) -> str | None:
    """Says why a worker must not add to the batch's answers, if the model's weights have moved.

    `rerun` has asked already. But its process may not reach the model, and a batch may wait long.
    """
    answered = batch.runs.exclude(answer=None)
    versions = answered.values_list("answer__model_version", flat=True).order_by().distinct()
    known = [version for version in versions if version]
    if not known or (answered.count() == batch.total_runs and not batch.stopping_rule):
        return None
    fault = mixing_fault(known, _model_version(batch))
    return fault and f"{fault} {_START_AFRESH}"


def _model_version(batch: EvaluationBatch) -> str | None:
    if not (experiment := batch.experiment).calls_model:
        return None
    return ask_version(experiment.model_settings, settings.EVALREG_ENVIRONMENT)


def _draft(
    policy: Policy,
    old: EvaluationBatch,
    judge: dict[str, Any] | None,
    user_model: dict[str, Any] | None,
    pairwise: dict[str, Any] | None,
    keep_reviews: bool,
) -> EvaluationBatch:
    """Drafts the new batch, or refuses an old one that the policy cannot start from."""
    _check_state(policy, old)
    new = EvaluationBatch(
        parent=old,
        shares_reviews_with_id=(old.shares_reviews_with_id or old.pk) if keep_reviews else None,
        workflow_id=old.workflow_id,
        prompt_version=old.prompt_version,
        repeats=AUTO_REPEATS if old.stopping_rule or policy is TOP_UP else old.repeats,
        partial_of=None if policy is REFRESH else old.partial_of,
        is_experiment=old.is_experiment or bool(policy is REFRESH and old.partial_of),
        detected_model_version=old.detected_model_version,
        snapshot_id=old.snapshot_id,
        origin=old.origin and {k: v for k, v in old.origin.items() if k not in _OF_ONE_RUN},
        branch=old.branch,
        commit=old.commit,
        **old.settings,
    )
    if _keeps_command_verdict(policy, old):
        new.command_verdict = old.command_verdict
    if policy is RETRY:
        new.repeats, new.stopping_rule = old.repeats, old.stopping_rule
    if policy.todays_cases:
        new.judge = old.judge if judge is None else judge
        new.user_model = old.user_model if user_model is None else user_model
        new.pairwise = old.pairwise if pairwise is None else pairwise
        validate_experiment(new)
    if not (new.pairwise and policy.todays_cases):  # The judge needs one that has those cases.
        new.baseline_id = old.baseline_id
    return new


def _keeps_command_verdict(policy: Policy, old: EvaluationBatch) -> bool:
    """Whether its command failed it for something that the new batch can neither see nor mend."""
    said, origin = (old.command_verdict or {}).get("verdict"), old.origin or {}
    if said == Verdict.REGRESSED:
        return origin.get("purpose") == "refresh"
    # More answers can mend errors, too few trials and an application that was never called.
    is_whole = said == Verdict.NO_VERDICT and old.is_complete and not checks_errored(old)
    return is_whole and (policy is RESCORE or not origin.get("baseline"))


def _check_state(policy: Policy, old: EvaluationBatch) -> None:
    if policy is RESCORE and not old.is_complete:
        raise InvalidState(f"Batch {old.pk} is {old.status}, so it cannot be rescored.")
    if policy is RESCORE and old.stopping_rule:
        asked = "asked again only where its checks left a doubt"
        raise InvalidState(f"Batch {old.pk} {asked}. Top it up, and rescore that.")
    if policy is TOP_UP and old.repeats >= AUTO_REPEATS:
        raise InvalidState(f"Batch {old.pk} has {old.repeats} runs of each case already.")
    if not policy.todays_cases and old.is_open:
        raise _busy(old)
    if not policy.todays_cases and old.runs_code:
        raise InvalidState("The server never runs code. Use `evalreg run SUITE --resume REPORT`.")
    if policy is RETRY and old.stopping_rule and not old.baseline_id:
        raise InvalidState("Its baseline is a suite's. Use `evalreg run SUITE --resume REPORT`.")


def _busy(batch: EvaluationBatch) -> InvalidState:
    return InvalidState(f"Batch {batch.pk} is {batch.status}. Wait for it, or cancel it.")


@dataclass
class _Request:
    """`plan` does the slow reading and asks for versions, so `open` holds its locks briefly."""

    policy: Policy
    old: EvaluationBatch
    new: EvaluationBatch
    cases: list[ListedCase] = field(default_factory=list)
    kept: dict[tuple[int, int], int] = field(default_factory=dict)
    """The ids of the answers to keep, by the ids of their revisions and their repeats."""
    batches_to_lock: set[int] = field(default_factory=set)
    asks: bool = False
    refusal: str | None = None
    judge_weights: str | None = None

    def plan(self) -> None:
        old, policy = self.old, self.policy
        enabled = old.workflow.cases.filter(enabled=True)
        self.cases = listed_cases(enabled if policy.todays_cases else old.cases.all())
        if policy is REFRESH:
            require_prompt_fields(old, enabled)

        family = {str(batch): batch for batch in (old, *descendants(old))}
        own, *later = map(RowAnswers, family.values())
        version = None if policy is RESCORE else _model_version(old)
        wanted = wanted_runs(self.new.experiment, self.cases)
        listed, refused = {case.case_id: case for case in self.cases}, set()
        self.batches_to_lock = {old.pk, self.new.shares_reviews_with_id or old.pk}
        for decision in plan_reuse(wanted, policy, [own], later, model_version=version):
            if stored := decision.stored:
                self.kept[listed[decision.key].revision_id, decision.repeat] = stored.record
                self.batches_to_lock.add(family[stored.source].pk)
            elif decision.action is LEAVE_OUT:
                listed.pop(decision.key, None)
            elif decision.action is ASK:
                self.asks = True
            elif decision.refusal:
                self.refusal = f"{decision.refusal} {_START_AFRESH}"
            else:
                refused.add(listed[decision.key].name)
        if refused:
            changed = listing("would now be asked differently", sorted(refused))[0]
            raise InvalidState(f"{changed} Their answers cannot be rescored; run a new batch.")
        self.cases = list(listed.values())
        if self.new.judge and self._is_judged:
            judge = self.new.experiment.judge_settings
            self.judge_weights = ask_version(judge, settings.EVALREG_ENVIRONMENT)

    def open(self) -> EvaluationBatch:
        old, later = self.old, descendants(self.old)
        if self.policy is REFRESH and self._is_up_to_date(old):
            return old
        if first := next(filter(self._was_made_by_this_request, later), None):
            return first

        if old.is_open:
            raise _busy(old)
        if self.refusal:
            raise InvalidState(self.refusal)
        if self.asks and (paying := next(filter(_is_calling, later), None)):
            raise _busy(paying)
        if self.asks and old.runs_code:
            raise InvalidState("The server never runs code. Use `evalreg run` on the suite.")
        whole = old.is_complete and not (checks_errored(old) or lacks_judgements(old))
        if self.policy is RETRY and whole and self._inherited == set(own_answer_ids(old)):
            raise InvalidState(f"Every run of batch {old.pk} has an answer, so none needs a retry.")
        return open_batch(batch=self.new, cases=self.cases, answers=self.kept)

    def _was_made_by_this_request(self, batch: EvaluationBatch) -> bool:
        """Whether the batch does all that the new one would, and starts from the same answers."""
        same = ("repeats", "stopping_rule", "baseline_id", "shares_reviews_with_id")
        return (
            all(getattr(batch, name) == getattr(self.new, name) for name in same)
            and self._is_up_to_date(batch)
            and self._inherited == set(own_answer_ids(batch)).intersection(own_answer_ids(self.old))
        )

    def _is_up_to_date(self, batch: EvaluationBatch) -> bool:
        """Whether the batch has the wanted cases, checks and judge, and has not gone wrong."""
        errors = batch.runs.filter(checks_result__status=RunStatus.ERROR)
        if self.policy is RESCORE:  # it keeps the failed calls, which no other try could mend
            errors = errors.filter(checks_result__answer__error=None)
        revision_ids = batch.cases.values_list("revision", flat=True)
        if not (
            (batch.status in _UNDER_WAY or (batch.is_complete and not errors.exists()))
            and batch.ruleset_version == RULESET_VERSION
            and set(revision_ids) == {case.revision_id for case in self.cases}
            and batch.pairwise == self.new.pairwise
            and (batch.user_version == self.new.user_version or not self._has_users)
            and not lacks_judgements(batch)
        ):
            return False
        return not self._is_judged or (
            batch.judge_version == self.new.judge_version
            and set(latest_results(batch).judge_versions) <= {self.judge_weights}
        )

    @property
    def _has_users(self) -> bool:
        return any(case.needs_user for case in self.cases)

    @property
    def _is_judged(self) -> bool:
        return bool(self.new.pairwise) or any(case.needs_judge for case in self.cases)

    @cached_property
    def _inherited(self) -> set[int]:
        """The ids of the old batch's own answers that are kept."""
        return set(self.kept.values()).intersection(own_answer_ids(self.old))


def _is_calling(batch: EvaluationBatch) -> bool:
    """Whether the batch is about to pay for answers, which a new batch would pay for again."""
    if batch.provider == MANUAL or batch.status not in _UNDER_WAY:
        return False
    return bool(batch.stopping_rule) or batch.runs.count() < batch.total_runs


def rescore_obstacle(run: EvaluationRun) -> str | None:
    """Why the answer cannot be put through today's checks, if it cannot."""
    today = run.evaluation_case.current
    wanted = wanted_runs(run.experiment.replace(repeats=run.repeat + 1), [listed_case(today)])
    if any(each.why is Why.CHANGED for each in plan_reuse(wanted, RESCORE, [RowAnswers(run)])):
        return "Its input has changed, so it needs a new run."
    if run.batch and run.batch.stopping_rule:
        return f"Top up batch {run.batch_id} first, since only some of its cases were asked again."
    if run.batch:
        return None if run.batch.is_complete else "A batch can be rescored once it has completed."
    if run.result is None or run.result.answer.raw_output is None:
        return "This run has no answer to score."
    if today.needs_judge and not run.judge:
        return "It now needs a judge, so it needs a new run."
    return None


def rescore_run(*, run: EvaluationRun) -> None:
    """Rescores a single run, whose earlier results stay as history. Only the judge is called."""
    with execution_slot(), suppress(LeaseLost):  # whoever takes the run over scores it
        run, lease = _claim(run)
        with DatabaseRecorder(run, lease) as recorder:
            options = EngineOptions(settings.EVALREG_ENVIRONMENT)
            Engine(run.experiment, recorder, options, answered=recorder.answered()).run()


@transaction.atomic
def _claim(run: EvaluationRun) -> tuple[EvaluationRun, Lease]:
    run = EvaluationRun.objects.select_for_update(no_key=True).get(pk=run.pk, batch=None)
    today = run.evaluation_case.current
    if obstacle := rescore_obstacle(run):
        raise InvalidState(obstacle)
    if same_case(today, run.revision):
        raise InvalidState(f"Run {run.pk} was scored under today's case already.")
    if today.needs_code:
        refuse_python_checks([today.name])
    idle = EvaluationRun.objects.exclude(status__in=EvaluationRun.EXECUTING)
    waiting = {"status": RunStatus.OUTPUT_CAPTURED, "revision": today, "checks_result": None}
    lease = Lease.take(idle, run.pk, **waiting)
    if lease is None:
        raise InvalidState(f"Run {run.pk} is being executed.")
    run.results.filter(earlier_revision=None).update(earlier_revision=run.revision)
    return run, lease
