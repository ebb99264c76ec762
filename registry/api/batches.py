"""The endpoints that start, read, rerun and compare batches."""

import time
from functools import cached_property
from typing import Any

from django.db.models import Prefetch
from django.http import HttpResponse, HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.fields import empty
from rest_framework.response import Response

from evaluation.comparison.gate import Verdict
from evaluation.experiments.settings import AUTO, Settings
from evaluation.planner import REFRESH, RESCORE, RETRY, TOP_UP
from evaluation.reports.format import dump_report
from registry.api.comparisons import (
    BatchComparisonSerializer,
    BatchPair,
    UsageSerializer,
    show_comparison,
)
from registry.api.fields import (
    CamelSerializer,
    Flag,
    Integer,
    JsonObject,
    Number,
    Query,
    Text,
    nullable,
    objects,
    texts,
)
from registry.api.runs import (
    EXAMPLE_SETTINGS,
    EXPERIMENT_FIELDS,
    TIMES,
    BatchRunsQuery,
    EvaluationRunSerializer,
    ExperimentSerializer,
    with_results,
)
from registry.api.schema import documented, listed
from registry.api.views import PageQuery, RegistryViewSet, download
from registry.models import EvaluationBatch, StoredComparison, VerdictState
from registry.queries.batch_figures import known_count
from registry.queries.comparisons import decide_against, report_of
from registry.queries.pairwise import size_warnings
from registry.queries.tools import stray_tools
from registry.services import batches, outputs
from registry.services.batch_status import cancel_batch
from registry.services.reruns import rerun
from registry.services.verdicts import awaiting, ensure_verdict

BATCH_SETTINGS = [
    name for name in EvaluationBatch.columns_of(Settings) if name not in EXPERIMENT_FIELDS
]


@extend_schema_field({"oneOf": [{"type": "integer"}, {"type": "string", "enum": [AUTO]}]})
class NumberOrAuto(Integer):
    expected = f'a whole number, or "{AUTO}"'

    def run_validation(self, data: Any = empty) -> Any:
        return data if data == AUTO else super().run_validation(data)

    def to_representation(self, value: Any) -> Any:
        return value


class Repeats(NumberOrAuto):
    def get_attribute(self, instance: EvaluationBatch) -> Any:
        return instance.given_repeats


class BaselineName(Text):
    def get_attribute(self, instance: EvaluationBatch | StoredComparison) -> Any:
        return instance.baseline and instance.baseline.name


VERDICTS = [verdict.value for verdict in Verdict]
OLD_VERDICTS_SECONDS = 2
_PENDING = {
    "verdict": "NO_VERDICT",
    "verdictReasons": ["NO VERDICT: it has not been worked out since the upgrade."],
}


class HeldToSerializer(CamelSerializer):
    baseline = BaselineName(allow_null=True, help_text="Null for the one that came with a push.")
    baseline_batch_id = Integer(source="baseline.batch_id", allow_null=True)
    gate = Text()
    alpha = Number()
    verdict = serializers.ChoiceField(VERDICTS)


class EvaluationBatchSerializer(ExperimentSerializer):
    repeats = Repeats(required=False, help_text="Runs of each case. auto asks again when in doubt.")
    concurrency = NumberOrAuto(required=False, help_text="Calls at a time, from 1 to 64, or auto.")
    baseline = BaselineName(
        required=False, allow_null=True, help_text="For repeats: auto, and for pairwise."
    )
    alpha = Number(required=False, allow_null=True, help_text="By default, that baseline's.")
    max_calls = Integer(required=False, allow_null=True, help_text="For repeats: auto.")
    completed_runs = Integer(read_only=True)
    average_score = nullable(Number)
    pass_rate = nullable(Number, help_text="From 0 to 1. Under repeats: auto, it is by case.")
    failure_reasons = texts(read_only=True)
    usage = UsageSerializer(source="known_usage", read_only=True)
    parent_batch_id = nullable(Integer, "parent_id")
    origin = nullable(JsonObject, help_text="Of a suite's run: its commit, branch and gate.")
    verdict = nullable(
        serializers.ChoiceField, choices=VERDICTS, help_text="Null if nothing was gated."
    )
    verdict_pending = Flag(
        source="awaits_verdict", read_only=True, help_text="Only in a list, after an upgrade."
    )
    verdict_reasons = texts(source="verdict_grounds", read_only=True)
    held_to = HeldToSerializer(source="stored_comparisons", many=True, read_only=True)
    worse_cases = texts(read_only=True, help_text="Those that broke when they were asked again.")
    warnings = texts(read_only=True, help_text="Of an unfilled placeholder, or too few cases.")

    class Meta:
        model = EvaluationBatch
        fields = (
            *EXPERIMENT_FIELDS,
            *("repeats", "total_runs", "completed_runs", "passed_runs"),
            *("failed_runs", "errored_runs", "average_score", "pass_rate", "failure_reasons"),
            *(*BATCH_SETTINGS, "usage"),
            *("rubric_version", "ruleset_version", "parent_batch_id", "cancel_requested_at"),
            *("origin", "baseline", "alpha", "max_calls", "partial_of", "branch", "commit"),
            *("verdict", "verdict_pending", "verdict_reasons", "held_to", "worse_cases"),
            *("warnings", *TIMES),
        )

    def to_representation(self, instance: Any) -> dict[str, Any]:
        # Whoever sees a new batch's final status also sees its verdict.
        if instance.verdict_state == VerdictState.DUE or time.monotonic() < self._patience:
            ensure_verdict(instance)
        instance.warnings = [*instance.prompt_version.prompt.warnings, *size_warnings(instance)]
        rule = instance.rule
        limits = {"alpha": rule and rule.alpha, "maxCalls": rule and rule.max_calls}
        # Null would say that nothing was gated.
        pending = _PENDING if instance.awaits_verdict else {}
        return super().to_representation(instance) | limits | pending

    @cached_property
    def _patience(self) -> float:
        """Until when this reply works out the verdicts of batches from before an upgrade."""
        return time.monotonic() + OLD_VERDICTS_SECONDS


class BatchesQuery(PageQuery):
    branch = Text(required=False, help_text="The branch that a suite's run was made on.")
    verdict = serializers.ChoiceField(VERDICTS, required=False)


class ReportQuery(Query):
    name = Text(required=False, help_text="The suite's name, if this is to be its baseline.")


class RetrySerializer(CamelSerializer):
    keep_reviews = Flag(
        default=False, help_text="Whether reviews follow their answers, now and afterwards."
    )


class RescoreSerializer(RetrySerializer):
    judge = JsonObject(required=False, allow_null=True, help_text="By default, the batch's own.")
    user_model = JsonObject(required=False, allow_null=True, help_text="By default, its own too.")
    pairwise = JsonObject(required=False, allow_null=True, help_text="By default, the batch's own.")
    baseline = Text(required=False, allow_null=True, help_text="What pairwise judges it against.")


class OutputSerializer(CamelSerializer):
    # The names are camelCase, because the service takes outputs as they are written in files.
    evaluationCaseId = Integer(required=False, help_text="Give this or caseName.")
    caseName = Text(required=False, help_text="Matched ignoring case.")
    rawOutput = Text(allow_blank=True, required=False, help_text="Give this or toolCalls.")
    toolCalls = objects(required=False, help_text="Each has a name and arguments.")


class BatchViewSet(RegistryViewSet):
    queryset = EvaluationBatch.objects.select_related("baseline", "parent").prefetch_related(
        "prompt_version"
    )
    serializer_class = EvaluationBatchSerializer
    lookup_url_kwarg = "batchId"

    @listed("List batches, newest first", query=BatchesQuery)
    def list(self, *_: Any, **__: Any) -> HttpResponseBase:
        query = self.query(BatchesQuery)
        rows = self.rows().filter(**{"branch": query["branch"]} if "branch" in query else {})
        if "verdict" in query:
            for batch in awaiting(rows, VerdictState.DUE, VerdictState.OLD).order_by("ended_at"):
                ensure_verdict(batch)
            rows = rows.filter(verdict=query["verdict"])
        held_to = StoredComparison.objects.select_related("baseline").defer("findings")
        return self.show_all(rows.prefetch_related(Prefetch("comparisons", held_to)), page=query)

    @documented("Read a batch")
    def retrieve(self, *_: Any, **__: Any) -> Response:
        return self.show(ensure_verdict(self.get_object()))

    @documented("Queue a batch over the enabled cases", example=EXAMPLE_SETTINGS)
    def create(self, *_: Any, **__: Any) -> Response:
        reply = self.show(batches.create_batch(workflow=self.workflow, **self.body()), status=201)
        reply.data["warnings"] += stray_tools(self.workflow)
        return reply

    @documented("Cancel a batch; calls in flight are still stored", request=None)
    def cancel(self, *_: Any, **__: Any) -> Response:
        return self.show(cancel_batch(batch=self.object_without_body()))

    @listed(
        "List a batch's runs, oldest first",
        query=BatchRunsQuery,
        responses=EvaluationRunSerializer(many=True),
    )
    def runs(self, *_: Any, **__: Any) -> HttpResponseBase:
        batch, query = self.get_object(), self.query(BatchRunsQuery)
        status = query.get("status")
        rows = with_results(batch.runs.filter(status=status) if status else batch.runs.all())
        total = known_count(batch, status)
        return self.show_all(
            rows, EvaluationRunSerializer, newest_first=False, page=query, settled_total=total
        )

    @documented(
        "Score answers produced elsewhere into a MANUAL batch",
        request=OutputSerializer(many=True),
        example={"caseName": "No tracking data", "rawOutput": '{"status": "IN_TRANSIT"}'},
    )
    def outputs(self, *_: Any, **__: Any) -> Response:
        batch = self.get_object()
        given = self.body(OutputSerializer, many=True, allow_empty=False)
        return self.show(outputs.submit_outputs(batch=batch, outputs=given))

    @documented(
        "Start a batch that keeps the answers and runs only errored and unfinished cases",
        request=RetrySerializer,
        example={"keepReviews": True},
        responses={201: EvaluationBatchSerializer},
    )
    def retry(self, *_: Any, **__: Any) -> Response:
        batch = rerun(RETRY, self.get_object(), **self.body(RetrySerializer))
        return self.show(batch, status=201)

    @documented(
        "Start a batch that keeps the answers and brings every case to five runs",
        request=None,
        responses={201: EvaluationBatchSerializer},
    )
    def top_up(self, *_: Any, **__: Any) -> Response:
        return self.show(rerun(TOP_UP, self.object_without_body()), status=201)

    @documented(
        "Score the stored answers under today's checks, as a new batch",
        request=RescoreSerializer,
        example={"judge": {"provider": "OLLAMA", "modelName": "qwen3:4b"}},
        responses={201: EvaluationBatchSerializer},
    )
    def rescore(self, *_: Any, **__: Any) -> Response:
        batch = rerun(RESCORE, self.get_object(), **self.body(RescoreSerializer))
        return self.show(batch, status=201)

    @documented(
        "Start a batch of today's cases that keeps the answers and asks only for the rest",
        description="A batch that has today's cases, checks and judge is itself the reply, a 200.",
        request=RescoreSerializer,
        example={"keepReviews": True},
        responses={200: EvaluationBatchSerializer, 201: EvaluationBatchSerializer},
    )
    def refresh(self, *_: Any, **__: Any) -> Response:
        old = self.get_object()
        batch = rerun(REFRESH, old, **self.body(RescoreSerializer))
        return self.show(batch, status=200 if batch == old else 201)

    @documented(
        "Download the batch as a report file",
        parameters=[ReportQuery],
        responses=OpenApiTypes.OBJECT,
    )
    def report(self, *_: Any, **__: Any) -> HttpResponse:
        batch = self.get_object()
        name = self.query(ReportQuery).get("name") or f"batch-{batch.pk}"
        text = dump_report(report_of(batch, name=name))
        return download(text.encode(), f"{name}.json", "application/json")

    @documented("Compare two batches", parameters=[BatchPair], responses=BatchComparisonSerializer)
    def compare(self, *_: Any, **__: Any) -> HttpResponseBase:
        baseline, candidate = self.pair(BatchPair)
        query = self.query(BatchPair)
        ruling = decide_against(baseline, candidate, gate=query["gate"], alpha=query["alpha"])
        return show_comparison(ruling.compared, baseline, candidate)
