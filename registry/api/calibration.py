"""How a workflow's judge agrees with labels, and the labels that its reviewers gave."""

from typing import Any

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiResponse
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.response import Response

from evaluation.calibration.labels import GivenIn, Labels, read_labels
from evaluation.casefiles import FORMATS
from evaluation.rendering.calibration import calibration_json
from registry.api.casefiles import RECORDS, UploadSerializer, WholeBody, sample, sent_file
from registry.api.fields import (
    CamelSerializer,
    Flag,
    Integer,
    JsonObject,
    Number,
    Query,
    Text,
    objects,
    texts,
)
from registry.api.schema import ErrorSerializer, documented
from registry.api.views import RegistryViewSet
from registry.models import EvaluationBatch
from registry.queries.calibration import Calibrating
from registry.queries.labels import reviews_of, standing_labels
from registry.services.queue.judge_requests import request_judging
from registry.services.validation import find

LABEL = {"caseName": "No tracking data", "passed": True, "rawOutput": "We cannot tell yet."}
TABLE = "caseName,passed,rawOutput\nNo tracking data,FALSE,It arrives tomorrow.\n"


class CalibrationQuery(Query):
    batch_id = serializers.IntegerField(
        required=False,
        help_text="Gives the judge and the rate. By default, the latest with a judge.",
    )


class JudgingQuery(CalibrationQuery):
    retry = serializers.BooleanField(default=False, help_text="Ask again what was left undecided.")
    format = serializers.ChoiceField(
        list(FORMATS), required=False, help_text="By default, from Content-Type or the file name."
    )


class AgreementSerializer(CamelSerializer):
    judge = Text(allow_blank=True)
    criteria = texts()
    labelled = Integer(help_text="The labelled answers that the judge alone decided.")
    agreement = Number(allow_null=True)
    false_passes = Integer()
    false_fails = Integer()
    kappa = Number(allow_null=True)


class CalibrationSerializer(AgreementSerializer):
    judged_rate = Number(allow_null=True)
    corrected_rate = Number(allow_null=True)
    low = Number(allow_null=True)
    high = Number(allow_null=True)
    strata = objects(help_text="Each has its `stratum`, `answers`, `labelled` and `passed`.")
    previous = AgreementSerializer(allow_null=True)
    left_out = JsonObject(help_text="How many labelled answers are not counted, by the cause.")
    notes = texts()
    disagreements = objects()
    batch_id = Integer(allow_null=True)
    judging = Flag(help_text="Whether a worker has yet to finish asking the judge.")


class AnswerLabelSerializer(CamelSerializer):
    case_name = Text()
    passed = Flag()
    raw_output = Text(allow_blank=True)
    given_in = serializers.ChoiceField([each.value for each in GivenIn])
    input_digest = Text()
    transcript = objects(required=False)


class CalibrationViewSet(RegistryViewSet):
    queryset = EvaluationBatch.objects.all()
    serializer_class = CalibrationSerializer
    parser_classes = (MultiPartParser, WholeBody)

    @documented(
        "Measure the judge against the reviews, and correct a batch's pass rate",
        operation_id="calibration_read",
        parameters=[CalibrationQuery],
        responses={
            200: CalibrationSerializer,
            409: OpenApiResponse(ErrorSerializer, "The batch has no judge, or has not completed."),
        },
    )
    def measure(self, *_: Any, **__: Any) -> Response:
        return self._show(self._calibrating(self.query(CalibrationQuery)))

    @documented(
        "Have a worker ask today's judge what is new, with any labels in the body",
        description="The labels are not stored. Repeat the request until `judging` is false.",
        operation_id="calibration_judge",
        parameters=[JudgingQuery],
        request={
            "multipart/form-data": UploadSerializer,
            "application/json": sample(RECORDS, [LABEL], "application/json"),
            "text/csv": sample(OpenApiTypes.STR, TABLE, "text/csv"),
        },
    )
    def judge(self, *_: Any, **__: Any) -> Response:
        query, labels = self.query(JudgingQuery), None
        if self.request.data:
            file, filename = sent_file(self.request, query.get("format"))
            labels = read_labels(file, filename=filename)
        calibrating = self._calibrating(query, labels)
        request_judging(calibrating, retry=query["retry"])
        return self._show(calibrating)

    @documented(
        "List the reviews as labels",
        operation_id="labels_list",
        responses=AnswerLabelSerializer(many=True),
    )
    def labels(self, *_: Any, **__: Any) -> Response:
        labels = standing_labels(list(reviews_of(self.workflow)))
        return Response([label.as_fields() for label in labels])

    def _calibrating(self, query: dict[str, Any], labels: Labels | None = None) -> Calibrating:
        pk = query.get("batch_id")
        batch = None if pk is None else find(self.rows(), pk, field="batchId")
        return Calibrating(self.workflow, batch, labels)

    def _show(self, calibrating: Calibrating) -> Response:
        batch = calibrating.batch
        own = {"batchId": batch and batch.pk, "judging": calibrating.is_judging}
        return Response(calibration_json(calibrating.calibration) | own)
