"""Comparisons. These serializers describe the JSON that `evaluation.rendering.fields` writes."""

from collections.abc import Iterator
from typing import Any

from django.http import HttpResponseBase, StreamingHttpResponse
from rest_framework import serializers
from rest_framework.renderers import JSONRenderer
from rest_framework.response import Response

from evaluation.common.sequences import chunks
from evaluation.comparison.cases import CaseComparison, Outcome
from evaluation.comparison.compare import Comparison
from evaluation.comparison.gate import DEFAULT_ALPHA, MAX_ALPHA, Gate, Verdict
from evaluation.comparison.metrics import METRIC, TAG
from evaluation.comparison.preferences import PairOutcome
from evaluation.rendering.fields import case_fields, comparison_fields, summary_fields
from registry.api.fields import CamelSerializer, Flag, Integer, Number, Query, Text, nullable, texts
from registry.models import BatchStatus, EvaluationBatch, RunStatus
from registry.queries.paging import CHUNK


class RateSerializer(CamelSerializer):
    rate = nullable(Number)
    passes = Integer()
    answers = Integer()
    grade = Number(required=False, help_text="The mean grade, where it is not the rate.")


class MetricSerializer(CamelSerializer):
    kind = serializers.ChoiceField([METRIC, TAG])
    name = Text()
    baseline = RateSerializer(allow_null=True)
    candidate = RateSerializer()


class _SharesSerializer(CamelSerializer):
    precision = Number()
    recall = Number()
    f1 = Number()


class LabelSerializer(_SharesSerializer):
    label = Text()  # type: ignore[assignment]  # DRF moves declared fields off the class
    expected = Integer()
    given = Integer()


class ConfusionSerializer(CamelSerializer):
    expected = nullable(Text)
    given = nullable(Text)
    runs = Integer()


class LabelGroupSerializer(_SharesSerializer):
    group = Text()
    macro_f1 = Number()
    labels = LabelSerializer(many=True)
    confusions = ConfusionSerializer(many=True)


class ThresholdSerializer(CamelSerializer):
    metric = Text()
    tag = nullable(Text)
    min = nullable(Number)
    max = nullable(Number)
    max_increase = nullable(Number)
    figure = nullable(Text)
    value = nullable(Number)
    baseline_value = nullable(Number)
    met = nullable(Flag)


class SpendingSerializer(CamelSerializer):
    metric = Text()
    baseline = nullable(Number)
    candidate = nullable(Number)
    change = nullable(Number)


class RunPair(Query):
    baseline_run_id = serializers.IntegerField()
    candidate_run_id = serializers.IntegerField()


class GateQuery(Query):
    gate = serializers.ChoiceField(
        [gate.value for gate in Gate],
        default=None,
        help_text="By default strict, unless the candidate ran with repeats: auto.",
    )
    alpha = serializers.FloatField(
        default=None,
        help_text=f"The significant gate's rate of false alarms, up to {MAX_ALPHA}. By default "
        f"{DEFAULT_ALPHA}, or the candidate's own.",
    )


class BatchPair(GateQuery):
    baseline_batch_id = serializers.IntegerField()
    candidate_batch_id = serializers.IntegerField()


class UsageSerializer(CamelSerializer):
    input_tokens = nullable(Integer)
    output_tokens = nullable(Integer)
    latency_p50_ms = nullable(Integer)
    latency_p95_ms = nullable(Integer)
    cost = nullable(Number)
    cached_input_tokens = nullable(Integer)
    judge_input_tokens = nullable(Integer)
    judge_output_tokens = nullable(Integer)
    judge_cost = nullable(Number)
    cache_write_tokens = nullable(Integer)
    model_calls = nullable(Integer)
    user_input_tokens = Integer(required=False)
    user_output_tokens = Integer(required=False)
    user_cost = Number(required=False)

    def to_representation(self, instance: Any) -> dict[str, Any]:
        """As in a report, a simulated user's figures are there only when they are known."""
        shown = super().to_representation(instance).items()
        return {key: value for key, value in shown if value is not None or "user" not in key}


class IntervalSerializer(CamelSerializer):
    low = Number()
    high = Number()


class PassRateSerializer(CamelSerializer):
    rate = Number()
    interval = IntervalSerializer()


class CaseChangeSerializer(CamelSerializer):
    name = Text()
    baseline_passes = Integer()
    baseline_answers = Integer()
    candidate_passes = Integer()
    candidate_answers = Integer()
    score_difference = Number()
    p_value = Number()


class GradeTestSerializer(CamelSerializer):
    label = Text()  # type: ignore[assignment]  # DRF moves declared fields off the class
    lower_cases = Integer()
    higher_cases = Integer()
    mean_difference = Number()
    p_value = Number()
    dropped = Flag()
    worse_cases = texts()


class StatisticsSerializer(CamelSerializer):
    alpha = Number()
    compared_cases = Integer()
    equal_repeats = Flag()
    mean_difference = nullable(Number)
    interval = IntervalSerializer(allow_null=True)
    p_value = nullable(Number)
    score_dropped = Flag()
    baseline_pass_rate = PassRateSerializer(allow_null=True)
    candidate_pass_rate = PassRateSerializer(allow_null=True)
    pass_rate_p_value = nullable(Number)
    runs_p_value = nullable(Number)
    pass_rate_dropped = Flag()
    worse_cases = CaseChangeSerializer(many=True)
    better_cases = CaseChangeSerializer(many=True)
    flaky_cases = CaseChangeSerializer(many=True)
    broken_critical_cases = CaseChangeSerializer(many=True)
    score_drop_cases = CaseChangeSerializer(many=True)
    grades = GradeTestSerializer(many=True)
    can_detect_regression = Flag()
    can_detect_broken_case = Flag()
    repeats_needed = nullable(Integer)
    cases_needed = nullable(Integer)


class AskedCaseSerializer(CamelSerializer):
    name = Text()
    runs = Integer()


class AskedAgainSerializer(CamelSerializer):
    calls = Integer()
    calls_saved = Integer(help_text="Against five runs of every case.")
    runs_of_every_case = Integer()
    cases = AskedCaseSerializer(many=True)
    reached_max_calls = Flag()


class PairwiseSerializer(CamelSerializer):
    wins = Integer()
    losses = Integer()
    ties = Integer()
    contradictory = Integer(help_text="Left out, since the two orders gave opposite winners.")
    unjudged = Integer()
    controls = Integer()
    controls_passed = Integer()
    margin = Number()
    p_value = Number()
    cases_needed = nullable(Integer)
    verdict = serializers.ChoiceField([verdict.value for verdict in Verdict])


class WorseCheckSerializer(CamelSerializer):
    label = Text()  # type: ignore[assignment]  # DRF moves declared fields off the class
    critical = Flag()
    baseline_holds = Integer()
    candidate_holds = Integer()


class GradeChangeSerializer(CamelSerializer):
    label = Text()  # type: ignore[assignment]  # DRF moves declared fields off the class
    baseline_grade = Number()
    candidate_grade = Number()


class _PairSerializer(CamelSerializer):
    score_delta = nullable(Number)
    outcome = serializers.ChoiceField([outcome.value for outcome in Outcome])

    def side_fields(self) -> dict[str, serializers.Field]:
        """Each of these appears once for the baseline and once for the candidate."""
        raise NotImplementedError

    def get_fields(self) -> dict[str, serializers.Field]:
        return super().get_fields() | {
            side + name: field
            for side in ("baseline", "candidate")
            for name, field in self.side_fields().items()
        }


class _RunPairSerializer(_PairSerializer):
    regression_reasons = texts()
    new_critical_failure = Flag()
    worse_checks = WorseCheckSerializer(many=True)
    grades = GradeChangeSerializer(many=True, required=False, help_text="Only if any moved.")

    def side_fields(self) -> dict[str, serializers.Field]:
        return {
            "RunId": nullable(Integer),
            "Status": nullable(serializers.ChoiceField, choices=RunStatus.choices),
            "Passed": nullable(Flag),
            "Score": nullable(Number),
        }


class RunComparisonSerializer(_RunPairSerializer):
    workflow_id = Integer()


class CaseComparisonSerializer(_RunPairSerializer):
    evaluation_case_id = nullable(Integer)
    case_name = Text()
    pairwise = serializers.ChoiceField([outcome.value for outcome in PairOutcome], required=False)

    def side_fields(self) -> dict[str, serializers.Field]:
        return super().side_fields() | {"Runs": nullable(Integer), "Passes": nullable(Integer)}


class ReplayedSerializer(CamelSerializer):
    calls = Integer()
    out_of = Integer()


class BatchComparisonSerializer(_PairSerializer):
    workflow_id = Integer()
    verdict = serializers.ChoiceField([verdict.value for verdict in Verdict])
    verdict_reasons = texts()
    gate = serializers.ChoiceField([gate.value for gate in Gate])
    comparison_reasons = texts()
    added_cases = texts()
    removed_cases = texts()
    changed_cases = texts()
    statistics = StatisticsSerializer()
    asked_again = AskedAgainSerializer(required=False, help_text="Only under repeats: auto.")
    replayed = ReplayedSerializer(required=False, help_text="Only if the candidate replayed calls.")
    pairwise = PairwiseSerializer(required=False, help_text="Only if the candidate asks for it.")
    metrics = MetricSerializer(many=True)
    thresholds = ThresholdSerializer(many=True)
    spending = SpendingSerializer(many=True)
    case_comparisons = CaseComparisonSerializer(many=True)

    def side_fields(self) -> dict[str, serializers.Field]:
        counts = ("Total", "Completed", "Passed", "Failed", "Errored")
        return {
            "BatchId": Integer(),
            "Status": serializers.ChoiceField(BatchStatus.choices),
            **{f"{count}Runs": Integer() for count in counts},
            "AverageScore": nullable(Number),
            "Usage": UsageSerializer(),
            "Labels": LabelGroupSerializer(many=True),
        }


def show_run_comparison(comparison: CaseComparison, workflow_id: int) -> Response:
    fields: dict[Any, Any] = {"workflowId": workflow_id, **case_fields(comparison)}
    return Response({n: fields[n] for n in RunComparisonSerializer().fields if n in fields})


def show_comparison(
    comparison: Comparison, baseline: EvaluationBatch, candidate: EvaluationBatch
) -> HttpResponseBase:
    """A long comparison is streamed, because its JSON is several times its size in memory."""
    ids = {
        "workflowId": candidate.workflow_id,
        "baselineBatchId": baseline.pk,
        "candidateBatchId": candidate.pk,
    }
    if len(comparison.cases) <= CHUNK:
        return Response(ids | comparison_fields(comparison))
    return StreamingHttpResponse(_json_pieces(ids, comparison), content_type="application/json")


def _json_pieces(ids: dict[str, int], comparison: Comparison) -> Iterator[bytes]:
    render = JSONRenderer().render
    yield render(ids | summary_fields(comparison)).removesuffix(b"}") + b',"caseComparisons":['
    for number, cases in enumerate(chunks(comparison.cases, CHUNK)):
        items = render([case_fields(case) for case in cases])[1:-1]
        yield b"," + items if number else items
    yield b"]}"
