"""The questions that stored answers raise for a judge, and the verdicts that it has given."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from evaluation.checks.judge import Judgement, Question, read_judgement
from evaluation.scoring.score import judge_questions
from providers import Request
from registry.models import EvaluationRun, Experiment, JudgeVerdict
from registry.services.calls import Attempt, Calls

Judgements = dict[str, Judgement]
"""By the key of the question."""


@dataclass(frozen=True)
class Inquiry:
    run: EvaluationRun
    question: Question


def judge_calls(experiment: Experiment, *, concurrency: int = 1) -> Calls[Inquiry]:
    return Calls(
        experiment.judge_settings,
        lambda inquiry: Request(inquiry.question.prompt),
        concurrency=concurrency,
    )


def judgements(runs: Sequence[EvaluationRun]) -> dict[int, Judgements]:
    """What is known of each run's answer, by run id."""
    judged = {run.answer_id: run for run in runs if run.judge and run.revision.needs_judge}
    known: dict[int, Judgements] = defaultdict(dict)
    for verdict in JudgeVerdict.objects.filter(answer__in=judged).order_by("pk"):
        run = judged[verdict.answer_id]
        usable = verdict.holds is not None or verdict.run_id == run.pk
        if usable and verdict.judge_version == run.judge_version:
            judgement = Judgement(verdict.holds, verdict.reason, verdict.error)
            known[run.pk].setdefault(verdict.question_key, judgement)
    return known


def open_inquiries(run: EvaluationRun, known: Judgements) -> list[Inquiry]:
    answer = run.answer
    if not (run.judge and run.revision.needs_judge and answer and answer.raw_output is not None):
        return []
    questions = judge_questions(
        run.revision.definition,
        answer.raw_output,
        cut_off=answer.cut_off,
        refused=answer.refused,
        output_format=run.prompt_version.output_format,
    )
    return [Inquiry(run, question) for question in questions if question.key not in known]


def store_verdicts(attempts: Sequence[Attempt[Inquiry]]) -> None:
    """Safe to repeat, since only the first verdict on a question is ever read."""
    verdicts = []
    for attempt in attempts:
        run, reply = attempt.job.run, attempt.answer
        assert reply is not None
        assert run.answer is not None
        judgement = (
            Judgement(None, error=f"The judge did not answer. {reply.error}")
            if reply.raw_output is None
            else read_judgement(reply.raw_output, cut_off=reply.cut_off, refused=reply.refused)
        )
        verdicts.append(
            JudgeVerdict(
                answer=run.answer,
                run=run,
                judge_version=run.judge_version,
                question_key=attempt.job.question.key,
                holds=judgement.holds,
                reason=judgement.reason,
                error=judgement.error,
            )
        )
    JudgeVerdict.objects.bulk_create(verdicts)
