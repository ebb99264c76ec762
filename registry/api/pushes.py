"""What `evalreg push` and `evalreg pull` call."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiExample, OpenApiRequest
from rest_framework.exceptions import ParseError, UnsupportedMediaType
from rest_framework.response import Response

from evaluation.cases.case import Case, rubric_version
from evaluation.common.unpacking import NOT_GZIP, OverLimit, check_lines, unpack
from evaluation.scoring.score import RULESET_VERSION
from registry.api.fields import CamelSerializer, Flag, Integer, Text, objects, texts
from registry.api.parsers import TooLarge
from registry.api.schema import documented
from registry.api.views import RegistryViewSet
from registry.inbox.events import FORMAT
from registry.inbox.pushes import BODY_LIMIT_MB, MEDIA_TYPE, UNPACKED_LIMIT_MB
from registry.models import EvaluationBatch, EvaluationCase
from registry.queries.repositories import (
    added_cases,
    earlier_revisions,
    edited_cases,
    page_of_run,
    suite_checks,
)
from registry.services.ingest.pushes import receive_push


def _example() -> str:
    """A run that was cancelled before its one case was answered."""
    fields = {"name": "Lost order", "inputPayload": {"message": "Where is order 7?"}}
    case, time = Case.from_fields(fields), 1767605400
    opening = {
        "workflow": "Order tracking",
        "experiment": {"version": "v2", "promptText": "Answer briefly.", "modelName": "qwen3:4b"},
        "rubricVersion": rubric_version([(case.name, case.input_digest, case.checks_digest)]),
        "rulesetVersion": RULESET_VERSION,
        "origin": {"run": "0f3a", "branch": "main"},
    }
    events = [
        {"event": "suite", "format": FORMAT, "time": time, **opening},
        {"event": "case", "case": fields, "taskType": None, "enabled": True},
        {"event": "end", "time": time, "status": "CANCELLED", "reasons": []},
    ]
    return "".join(f"{json.dumps(event)}\n" for event in events)


class PushedSerializer(CamelSerializer):
    workflow_id = Integer(source="batch.workflow_id")
    batch_id = Integer(source="batch.pk")
    created = Flag(help_text="False if the registry had the run already.")
    page = Text(help_text="The path of its page in the admin.")
    warnings = texts()


class PushViewSet(RegistryViewSet):
    queryset = EvaluationBatch.objects.all()
    serializer_class = PushedSerializer
    body_limit_mb = BODY_LIMIT_MB

    @documented(
        "Store a finished run of a suite, all or nothing, and only once",
        description="`evalreg push` writes the body. It may have `Content-Encoding: gzip`.",
        operation_id="pushes_create",
        request={
            MEDIA_TYPE: OpenApiRequest(
                OpenApiTypes.STR,
                examples=[OpenApiExample("Example", _example(), media_type=MEDIA_TYPE)],
            )
        },
        responses={200: PushedSerializer, 201: PushedSerializer},
    )
    def create(self, *_: Any, **__: Any) -> Response:
        with self._unpacked() as body:
            pushed = receive_push(body=body, sender=self.author and self.author.username)
        shown = vars(pushed) | {"page": page_of_run(pushed.batch)}
        return self.show(shown, status=201 if pushed.created else 200)

    @contextmanager
    def _unpacked(self) -> Iterator[IO[bytes]]:
        """Unpacks the body to disk, so that one which is cut off or too large is refused unread."""
        request = self.request
        if (stream := request.stream) is None:
            raise ParseError("The body is empty. Send a run with `evalreg push`.")
        encoding = request.headers.get("Content-Encoding", "identity").lower()
        media_type = request.content_type.partition(";")[0].strip().lower()
        if media_type != MEDIA_TYPE or encoding not in ("identity", "gzip"):
            raise UnsupportedMediaType(media_type, f"Send {MEDIA_TYPE}, plain or with gzip.")
        with tempfile.TemporaryFile() as body:
            try:
                if encoding == "gzip":
                    size = int(request.headers["Content-Length"])
                    unpack(stream, body, size=size, most_mb=UNPACKED_LIMIT_MB)
                else:
                    shutil.copyfileobj(stream, body)
                check_lines(body, any_length=True)  # a long one is named as it is read
            except OverLimit as error:
                raise TooLarge(f"The body is too large. {error}") from None
            except NOT_GZIP:
                raise ParseError("The body is not whole gzip. Send it again.") from None
            yield body


class EditsSerializer(CamelSerializer):
    edited_cases = texts(help_text="The names of those added, imported or changed in the registry.")
    added_cases = texts(help_text="Those of them that no suite has run.")
    earlier_versions = objects(help_text="Each has an edited case's `name`, and an earlier `case`.")
    suite_checks = objects(help_text="The checks that suites have added to every case.")


class EditsViewSet(RegistryViewSet):
    queryset = EvaluationCase.objects.all()
    serializer_class = EditsSerializer

    @documented("Tell people's edits from what suites wrote", operation_id="evaluation_cases_edits")
    def edits(self, *_: Any, **__: Any) -> Response:
        workflow = self.workflow
        earlier = [
            {"name": revision.case.name, "case": revision.definition.all_fields()}
            for revision in earlier_revisions(workflow)
        ]
        return self.show(
            {
                "edited_cases": edited_cases(workflow).values_list("name", flat=True),
                "added_cases": added_cases(workflow).values_list("name", flat=True),
                "earlier_versions": earlier,
                "suite_checks": suite_checks(workflow),
            }
        )
