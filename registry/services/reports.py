"""A batch as a report file and its answers."""

from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet

from evaluation.answers import StoredAnswer, answers_digest
from evaluation.errors import InvalidInput
from evaluation.jsontext import digest
from evaluation.reports import NAME, NAME_RULE, Report
from evaluation.values import canonical
from providers import effective_config
from registry import __version__
from registry.models import EvaluationBatch, Experiment, Result
from registry.services.calls import Slot, build_request
from registry.services.comparisons import gated, gated_results
from registry.services.database import pages
from registry.services.validation import camel

ANSWER_FIELDS = (
    *("raw_output", "error", "cut_off", "refused"),
    *("latency_ms", "input_tokens", "output_tokens"),
)


def report_of(batch: EvaluationBatch, *, name: str) -> Report:
    if not NAME.fullmatch(name):
        raise InvalidInput({"name": [NAME_RULE]})
    model = batch.settings | {"detected_model_version": batch.detected_model_version}
    outputs = gated(batch).values_list("run__revision__name", "answer__raw_output", "run__repeat")
    return Report(
        name=name,
        tool_version=__version__,
        prompt_version=batch.prompt_version.as_fields(),
        model={camel(key): value for key, value in model.items() if value is not None},
        results=gated_results(batch),
        answers_digest=(
            None if batch.is_open else answers_digest(StoredAnswer(*r) for r in outputs.iterator())
        ),
        failure_reasons=[] if batch.is_complete else batch.failure_reasons,
    )


def stored_answers(
    batch: EvaluationBatch, results: QuerySet[Result]
) -> Iterator[tuple[int, StoredAnswer]]:
    """Some of the batch's results as lines of an answers file, each with its id."""
    for page in pages(results.select_related("answer", "run__revision")):
        for result in page:
            slot = Slot(result.run.revision, result.run.repeat)
            yield (
                result.pk,
                StoredAnswer(
                    case_name=slot.revision.name,
                    repeat=slot.repeat,
                    request_digest=request_digest(batch, slot),
                    status=result.status,
                    score=float(result.score),
                    failure_reasons=result.failure_reasons,
                    check_results=result.check_results,
                    **{name: getattr(result.answer, name) for name in ANSWER_FIELDS},
                ),
            )


def request_digest(experiment: Experiment, slot: Slot) -> str:
    """Covers all that can shape an answer. Committed answers hold it, so keep it stable."""
    request = build_request(experiment.prompt_version, slot)
    shaping: dict[str, Any] = {
        "prompt": request.prompt,
        "input": slot.revision.input_digest,
        "repeat": slot.repeat,
        "provider": experiment.provider,
        "modelName": experiment.model_name,
        "modelVersion": experiment.model_version,
        "endpoint": experiment.endpoint,
        "temperature": experiment.temperature,
        "runConfig": effective_config(experiment.run_config or {}),
    }
    return digest(canonical({k: v for k, v in shaping.items() if v is not None}))[:16]
