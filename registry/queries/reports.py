"""A batch as a report."""

from dataclasses import replace

from evaluation.common.errors import InvalidInput
from evaluation.reports.recorded import answers_digest
from evaluation.reports.report import NAME, NAME_RULE, Report
from registry import __version__
from registry.models import EvaluationBatch
from registry.queries.comparisons import gated, gated_results


def report_of(batch: EvaluationBatch, *, name: str) -> Report:
    if not NAME.fullmatch(name):
        raise InvalidInput({"name": [NAME_RULE]})
    results = gated_results(batch)
    report = Report(
        name=name,
        tool_version=__version__,
        experiment=batch.experiment.answered_by(results.model_versions),
        results=results,
    )
    if batch.is_open:
        return report
    columns = ("run__revision__name", "run__repeat", "answer__raw_output", "answer__transcript")
    answers = gated(batch.runs.all()).values_list(*columns).iterator()
    return replace(
        report,
        answers_digest=answers_digest(answers),
        failure_reasons=[] if batch.is_complete else batch.failure_reasons,
    )
