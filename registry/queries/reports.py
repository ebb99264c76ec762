"""A batch as a report file and its answers."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import starmap
from typing import Any

from evaluation.common.chunks import chunks
from evaluation.common.digests import short_digest
from evaluation.common.errors import InvalidInput
from evaluation.common.naming import camel
from evaluation.common.values import canonical
from evaluation.comparison.results import Results
from evaluation.reports.answers import StoredAnswer, answers_digest
from evaluation.reports.report import NAME, NAME_RULE, Report
from providers import effective_config
from registry import __version__
from registry.models import Answer, EvaluationBatch, Experiment, Result
from registry.queries.comparisons import gated, gated_results
from registry.services.calls import Slot, build_request

ANSWER_FIELDS = (
    *("raw_output", "error", "cut_off", "refused"),
    *("latency_ms", "input_tokens", "output_tokens"),
)


def report_of(
    batch: EvaluationBatch, *, name: str, answers: Iterable[StoredAnswer] | None = None
) -> Report:
    """`answers` are the batch's `stored_answers`, if the caller has read them already."""
    if not NAME.fullmatch(name):
        raise InvalidInput({"name": [NAME_RULE]})
    report = draft_report(batch, name=name, results=gated_results(batch))
    if batch.is_open:
        return report
    if answers is None:
        columns = ("run__revision__name", "answer__raw_output", "run__repeat")
        answers = starmap(StoredAnswer, gated(batch.runs.all()).values_list(*columns).iterator())
    return replace(
        report,
        answers_digest=answers_digest(answers),
        failure_reasons=[] if batch.is_complete else batch.failure_reasons,
    )


def draft_report(batch: EvaluationBatch, *, name: str, results: Results) -> Report:
    model = batch.settings | {"detected_model_version": batch.detected_model_version}
    model["pricing"] = batch.pricing
    return Report(
        name=name,
        tool_version=__version__,
        prompt_version=batch.prompt_version.as_fields(),
        model={camel(key): value for key, value in model.items() if value is not None},
        results=results,
    )


def stored_answers(batch: EvaluationBatch) -> Iterator[StoredAnswer]:
    """The lines of the batch's answers file."""
    ids = gated(batch.runs.all()).order_by("pk").values_list("pk", flat=True)
    results = Result.objects.select_related("answer", "run__revision").only(
        *("status", "score", "failure_reasons", "check_results", "run__repeat"),
        *(f"answer__{name}" for name in ANSWER_FIELDS),
        *(f"run__revision__{name}" for name in ("name", "content", "input_digest", "needs_judge")),
    )
    for chunk in chunks(list(ids)):
        for result in results.filter(pk__in=chunk):
            yield stored_answer(
                batch,
                Slot(result.run.revision, result.run.repeat),
                result.answer,
                status=result.status,
                score=float(result.score),
                failure_reasons=result.failure_reasons,
                check_results=result.check_results,
            )


def stored_answer(
    batch: EvaluationBatch, slot: Slot, answer: Answer, **verdict: Any
) -> StoredAnswer:
    return StoredAnswer(
        case_name=slot.revision.name,
        repeat=slot.repeat,
        request_digest=request_digest(batch, slot),
        judge_version=batch.judge_version if slot.revision.needs_judge else None,
        **{name: getattr(answer, name) for name in ANSWER_FIELDS},
        **verdict,
    )


def request_digest(experiment: Experiment, slot: Slot) -> str:
    """Covers all that can shape an answer. Committed answers hold it, so keep it stable."""
    request = build_request(experiment.prompt_version, slot)
    shaping: dict[str, Any] = {
        "prompt": request.prompt,
        "system": request.system,
        "text": None if request.json_output else True,
        "input": slot.revision.input_digest,
        "repeat": slot.repeat,
        "provider": experiment.provider,
        "modelName": experiment.model_name,
        "modelVersion": experiment.model_version,
        "endpoint": experiment.endpoint,
        "temperature": experiment.temperature,
        "runConfig": effective_config(experiment.run_config or {}),
    }
    return short_digest(canonical({k: v for k, v in shaping.items() if v is not None}))
