"""Results that a person records."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from types import EllipsisType
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction

from evaluation.checks.judge import Judgement
from evaluation.checks.parsing import ParseError, parse_output
from evaluation.common.errors import InvalidInput
from evaluation.engine.run import Run
from evaluation.experiments.prompt import OutputFormat
from evaluation.scoring import answer as scoring
from evaluation.scoring.result import round_score
from evaluation.scoring.score import RULESET_VERSION
from registry.errors import InvalidState
from registry.models import Answer, EvaluationRun, JudgeVerdict, Result, ResultSource, RunStatus
from registry.services.batch_status import settle
from registry.services.results import append, draft_result
from registry.services.runs import free_abandoned_runs, score_unsaved
from registry.services.shared_reviews import later_copies, lock_sharing
from registry.services.texts import save_answers
from registry.services.validation import find, validate


@dataclass(frozen=True)
class Paste:
    result: Result
    """The checks' result and its answer, both unsaved."""
    judgements: Mapping[str, Judgement]
    """What the judge decided, by the key of the question."""


class Superseded(InvalidState):
    """The run got another result after the reviewer opened it."""


def score_paste(
    *, run: EvaluationRun, raw_output: str, judgements: Mapping[str, Judgement]
) -> Paste:
    """Asks the run's judge, if it has one, whatever `judgements` do not answer already."""
    case = run.revision.definition
    answer = scoring.Answer.pasted(raw_output, case.messages)
    pasted = Run(None, case, 0, answer, None, judgements)
    judged, scored = score_unsaved(run.experiment, pasted)
    result = draft_result(run, scored)
    result.answer = Answer(**answer.as_dict())
    decided = {key: each for key, each in judged.judgements.items() if each.holds is not None}
    return Paste(result, decided)


def record_result(*, run: EvaluationRun, **review: Any) -> Result:
    """Adds a reviewer's result. Whatever the run showed before stays in its history."""
    free_abandoned_runs(EvaluationRun.objects.filter(pk=run.pk))
    return _record_result(run=run, **review)


@transaction.atomic
def _record_result(
    *,
    run: EvaluationRun,
    author: User | None,
    passed: bool,
    score: Decimal | float,
    raw_output: str | None = None,
    parsed_output: dict[str, Any] | None = None,
    confidence: Decimal | float | None = None,
    failure_reasons: Sequence[str] | None = None,
    reviewer_notes: str | None = None,
    paste: Paste | None = None,
    seen_result_id: int | EllipsisType | None = ...,
    drawn: bool | None = None,
) -> Result:
    """`seen_result_id` is the result that the reviewer was shown, or None if there was none.

    When it is given, a run that has moved on is refused. A `paste` takes the place of
    `raw_output`, and what the checks made of it is kept. A review that was `drawn` at random is
    of the answer that the checks scored.
    """
    batches = lock_sharing(run.batch) if run.batch else []
    run = _lock_idle(run)
    if seen_result_id not in (..., run.result_id):
        raise Superseded(f"{_news(run)} while you had it open.")
    if drawn and run.checks_result:
        answer = run.checks_result.answer
    else:
        answer = _answer_to_review(run, paste.result.answer.raw_output if paste else raw_output)
    if parsed_output is None and run.prompt_version.output_format == OutputFormat.JSON:
        with suppress(ParseError):
            parsed_output = parse_output(answer.raw_output or "")
    result = Result(
        run=run,
        answer=answer,
        source=ResultSource.REVIEWER,
        author=author,
        status=RunStatus.PASSED if passed else RunStatus.FAILED,
        score=round_score(score),
        confidence=None if confidence is None else round_score(confidence),
        parsed_output=parsed_output,
        failure_reasons=list(failure_reasons or ()),
        reviewer_notes=reviewer_notes,
        drawn=drawn,
        ruleset_version=run.batch.ruleset_version if run.batch else RULESET_VERSION,
    )
    validate(result)
    if paste and answer != run.answer:
        _keep_checks(run, paste, answer, author)
    append([result])
    copies = list(later_copies(result, batches))
    for copy in copies:
        append([copy])
    for changed in (result, *copies):
        if changed.run.batch_id:
            settle(changed.run.batch_id)
    return result


def _keep_checks(run: EvaluationRun, paste: Paste, answer: Answer, author: User | None) -> None:
    """Stores what the checks made of a paste.

    That is the run's own result only if it had none, or an earlier paste's. So a paste neither
    hides a model's answer from the gate, nor moves a baseline.
    """
    JudgeVerdict.objects.bulk_create(
        JudgeVerdict(
            answer=answer, run=run, judge_version=run.judge_version, question_key=key, **vars(each)
        )
        for key, each in paste.judgements.items()
    )
    own = run.checks_result
    is_open = own.author_id is not None if own else run.result is None
    is_open = is_open and not (run.batch and run.batch.baselines.exists())
    if is_open:
        EvaluationRun.objects.filter(pk=run.pk).update(checks_result=None)
    if run.revision.definition.checks:
        checked = paste.result
        checked.run, checked.answer, checked.author = run, answer, author
        append([checked], as_checks=is_open and checked.status != RunStatus.ERROR)
        run.result = checked


def _news(run: EvaluationRun) -> str:
    if run.result is None or run.result.source != ResultSource.REVIEWER:
        return "This run got a new result"
    return f"This run was reviewed by {run.result.author or 'someone else'}"


def _lock_idle(run: EvaluationRun) -> EvaluationRun:
    run = find(EvaluationRun.objects.select_for_update(no_key=True), run.pk)
    if run.status in EvaluationRun.EXECUTING:
        raise InvalidState(f"Run {run.pk} is being executed. Record its result afterwards.")
    return run


def _answer_to_review(run: EvaluationRun, raw_output: str | None) -> Answer:
    known = run.answer
    if known and known.raw_output is not None and raw_output in (None, known.raw_output):
        return known
    if raw_output is None:
        raise InvalidInput({"rawOutput": ["This run has no output yet, so one is required."]})
    pasted = scoring.Answer.pasted(raw_output, run.revision.definition.messages)
    answer = Answer(**pasted.as_dict(), rendered_prompt=known.rendered_prompt if known else None)
    validate(answer)
    save_answers([(answer, run.revision.content["inputPayload"])])
    return answer
