"""The endpoints that create, execute, review and compare runs."""

from collections.abc import Iterable, Mapping
from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponseBase
from drf_spectacular.utils import extend_schema_view
from rest_framework import serializers
from rest_framework.response import Response

from evaluation.common.specs import camel
from evaluation.experiments.settings import Settings
from providers import APPLICATIONS
from registry.api.comparisons import RunComparisonSerializer, RunPair, show_run_comparison
from registry.api.fields import (
    CamelModelSerializer,
    CamelSerializer,
    Flag,
    Integer,
    JsonObject,
    Number,
    Text,
    nullable,
    objects,
    texts,
)
from registry.api.schema import ErrorSerializer, documented, listed
from registry.api.views import PageQuery, RegistryViewSet
from registry.models import (
    EvaluationBatch,
    EvaluationCase,
    EvaluationRun,
    PromptVersion,
    ResultSource,
    RunStatus,
)
from registry.models.experiments import ExperimentRow
from registry.queries import comparisons
from registry.services import reviews, runs
from registry.services.validation import find

EXPERIMENT_FIELDS = (
    "id",
    "workflow_id",
    "prompt_version_id",
    *ExperimentRow.columns_of(Settings),
    "status",
)
TIMES = ("started_at", "completed_at", "created_at", "updated_at")
EXAMPLE_SETTINGS = {"promptVersionId": 1, "provider": "OLLAMA", "modelName": "qwen3:4b"}


class ExperimentSerializer(CamelModelSerializer):
    spec = Settings

    workflow_id = Integer(read_only=True)
    prompt_version_id = Integer(help_text="The provider HTTP needs none, and no modelName.")

    def waived(self, data: Mapping[str, Any]) -> Iterable[str]:
        return ("promptVersionId", "modelName") if data.get("provider") in APPLICATIONS else ()

    def to_representation(self, instance: Any) -> dict[str, Any]:
        return super().to_representation(instance) | {"modelVersion": instance.known_model_version}


class StepSerializer(CamelSerializer):
    model = nullable(Text, help_text="The model that the reply named.")
    latency_ms = nullable(Integer, "usage.latency_ms")
    input_tokens = nullable(Integer, "usage.input_tokens")
    cached_input_tokens = nullable(Integer, "usage.cached_input_tokens")
    output_tokens = nullable(Integer, "usage.output_tokens")
    tool_call_count = nullable(
        Integer,
        "call_count",
        help_text="How many of the transcript's calls it made. Null if none were reported.",
    )
    replayed = Flag(read_only=True, help_text="Whether its reply came from a baseline.")
    unseen = nullable(Text, help_text="Why the observer may have missed calls, if it may have.")


class EvidenceSerializer(CamelSerializer):
    raw_output = nullable(Text, "answer.raw_output")
    transcript = objects(source="answer.transcript", read_only=True, allow_null=True)
    steps = StepSerializer(source="answer.value.steps", many=True, read_only=True, default=list)
    rendered_prompt = nullable(Text, "answer.rendered_prompt")
    latency_ms = nullable(Integer, "answer.latency_ms")
    input_tokens = nullable(Integer, "answer.input_tokens")
    output_tokens = nullable(Integer, "answer.output_tokens")


class ResultSerializer(EvidenceSerializer):
    id = Integer(read_only=True)
    evaluation_run_id = Integer(source="run_id", read_only=True)
    status = serializers.ChoiceField(RunStatus.choices, read_only=True)
    passed = Flag(read_only=True)
    score = Number(read_only=True)
    confidence = nullable(Number)
    parsed_output = nullable(JsonObject)
    failure_reasons = texts(read_only=True)
    check_results = objects(read_only=True)
    reviewer_notes = nullable(Text)
    result_source = serializers.ChoiceField(ResultSource.choices, source="source", read_only=True)
    recorded_by = nullable(Text, "author.username")
    ruleset_version = Text(read_only=True)
    created_at = serializers.DateTimeField(read_only=True)


class EvaluationRunSerializer(EvidenceSerializer, ExperimentSerializer):
    evaluation_case_id = Integer()
    case_name = Text(source="revision.name", read_only=True)
    revision_id = Integer(read_only=True)
    batch_id = nullable(Integer)
    passed = nullable(Flag, "result.passed")
    score = nullable(Number, "result.score")
    confidence = nullable(Number, "result.confidence")
    parsed_output = nullable(JsonObject, "result.parsed_output")
    failure_reasons = texts(source="result.failure_reasons", read_only=True, default=list)
    check_results = objects(source="checks_result.check_results", read_only=True, default=list)
    reviewer_notes = nullable(Text, "result.reviewer_notes")
    result_source = nullable(serializers.ChoiceField, "result.source", choices=ResultSource.choices)
    recorded_by = nullable(Text, "result.author.username")
    ruleset_version = nullable(Text, "result.ruleset_version")
    model_calls = objects(
        source="answer.model_calls",
        read_only=True,
        allow_null=True,
        help_text="Each request that an observed application made to a model, with its reply.",
    )
    review_outdated = Flag(
        read_only=True, help_text="Its answer was reviewed before the case changed, and not since."
    )

    class Meta:
        model = EvaluationRun
        fields = (
            *EXPERIMENT_FIELDS,
            *("evaluation_case_id", "case_name", "revision_id", "batch_id", "repeat"),
            *("passed", "score", "confidence", "failure_reasons", "reviewer_notes"),
            *("raw_output", "parsed_output", "check_results", "rendered_prompt", "transcript"),
            *("steps", "model_calls", "latency_ms", "input_tokens", "output_tokens"),
            *("result_source", "recorded_by", "ruleset_version", "review_outdated"),
            *TIMES,
        )

    def to_representation(self, instance: Any) -> dict[str, Any]:
        data = super().to_representation(instance)
        if instance.checks_result and instance.checks_result.answer_id != instance.answer_id:
            data["checkResults"] = []  # they were made for an output that a reviewer has replaced
        return data


class ReviewSerializer(CamelSerializer):
    passed = Flag()
    score = Number(min_value=0, max_value=100)
    raw_output = Text(required=False, allow_null=True, allow_blank=True)
    parsed_output = JsonObject(required=False, allow_null=True)
    confidence = Number(required=False, allow_null=True, min_value=0, max_value=100)
    failure_reasons = texts(required=False, allow_null=True)
    reviewer_notes = Text(required=False, allow_null=True, allow_blank=True, max_length=2000)

    def ignored(self) -> Iterable[str]:
        return map(camel, EvaluationRunSerializer.Meta.fields)


class BatchRunsQuery(PageQuery):
    status = serializers.ChoiceField(RunStatus.choices, required=False)


class RunsQuery(BatchRunsQuery):
    evaluation_case_id = serializers.IntegerField(required=False)
    prompt_version_id = serializers.IntegerField(required=False)
    batch_id = serializers.IntegerField(required=False)


def with_results(rows: QuerySet[EvaluationRun]) -> QuerySet[EvaluationRun]:
    return rows.select_related("revision", "answer", "result__author", "checks_result").defer(
        *("revision__content", "result__check_results", "checks_result__parsed_output"),
        *(f"{row}__created_at" for row in ("revision", "answer", "result", "checks_result")),
    )


@extend_schema_view(retrieve=documented("Read a run"))
class RunViewSet(RegistryViewSet):
    queryset = with_results(EvaluationRun.objects.all())
    serializer_class = EvaluationRunSerializer
    lookup_url_kwarg = "evaluationRunId"

    @listed("List runs, newest first", query=RunsQuery)
    def list(self, *_: Any, **__: Any) -> HttpResponseBase:
        query, rows = self.query(RunsQuery), self.rows()
        owners: dict[str, Any] = {
            "evaluation_case_id": EvaluationCase,
            "prompt_version_id": PromptVersion,
            "batch_id": EvaluationBatch,
        }
        for name in owners.keys() & query.keys():
            in_workflow = owners[name].objects.filter(workflow=self.workflow)
            find(in_workflow, query[name], field=camel(name))
            # This filter implies the workflow. Naming that too makes SQLite read all its runs.
            rows = self.queryset
        filters = {name: query[name] for name in (*owners, "status") if name in query}
        return self.show_all(rows.filter(**filters), page=query)

    @documented("Create a pending run", example={"evaluationCaseId": 1, **EXAMPLE_SETTINGS})
    def create(self, *_: Any, **__: Any) -> Response:
        return self.show(runs.create_run(workflow=self.workflow, **self.body()), status=201)

    @documented(
        "Call the model and score its answer",
        request=None,
        responses={200: EvaluationRunSerializer, 429: ErrorSerializer},
    )
    def execute(self, *_: Any, **__: Any) -> Response:
        runs.execute_run(run=self.object_without_body())
        return self.show(self.get_object())

    @documented(
        "Record a reviewer's result",
        request=ReviewSerializer,
        example={
            "passed": True,
            "score": 92,
            "rawOutput": '{"status": "INSUFFICIENT_INFORMATION"}',
            "reviewerNotes": "Right to ask for tracking data.",
        },
    )
    def result(self, *_: Any, **__: Any) -> Response:
        run = self.get_object()
        reviews.record_result(run=run, author=self.author, **self.body(ReviewSerializer))
        return self.show(self.get_object())

    @listed("List the results that were replaced", responses=ResultSerializer(many=True))
    def history(self, *_: Any, **__: Any) -> HttpResponseBase:
        run = self.get_object()
        replaced = run.results.exclude(pk=run.result_id).select_related("answer", "author")
        return self.show_all(replaced, ResultSerializer)

    @documented("Compare two runs", parameters=[RunPair], responses=RunComparisonSerializer)
    def compare(self, *_: Any, **__: Any) -> Response:
        baseline, candidate = self.pair(RunPair)
        comparison = comparisons.compare_runs(baseline=baseline, candidate=candidate)
        return show_run_comparison(comparison, self.workflow.pk)
