"""Uploading and downloading the images and PDFs of cases."""

from typing import Any

from django.http import HttpResponse, QueryDict
from drf_spectacular.types import OpenApiTypes
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.response import Response

from evaluation.cases.attached import MAX_FILE_MB
from evaluation.common.errors import InvalidInput
from providers.attachments import KINDS, digest_of
from registry.api.casefiles import UploadSerializer, WholeBody
from registry.api.fields import CamelSerializer, Integer, Query, Text, texts
from registry.api.schema import documented
from registry.api.views import RegistryViewSet
from registry.downloads import served, stored_file
from registry.models import StoredFile
from registry.services import attachments


class UploadQuery(Query):
    name = Text(required=False, help_text="The file's name. A body that is the file needs it.")


class AttachmentSerializer(CamelSerializer):
    reference = Text(help_text="Put this in a case's `attachments`.")
    digest = Text(help_text="The SHA-256 of its bytes.")
    media_type = Text()
    size = Integer()


class DigestsSerializer(CamelSerializer):
    digests = serializers.ListField(
        child=serializers.RegexField(r"^[0-9a-f]{64}$"), max_length=10_000
    )


class MissingSerializer(CamelSerializer):
    missing = texts()


class AttachmentViewSet(RegistryViewSet):
    queryset = StoredFile.objects.all()
    serializer_class = AttachmentSerializer
    parser_classes = (MultiPartParser, WholeBody)
    body_limit_mb = MAX_FILE_MB + 1

    @documented(
        "Upload an image or a PDF, which is stored once",
        operation_id="attachments_create",
        parameters=[UploadQuery],
        description="The body may also be the file itself, with its name in the query.",
        request={"multipart/form-data": UploadSerializer},
        responses={201: AttachmentSerializer},
    )
    def create(self, *_: Any, **__: Any) -> Response:
        name, data = self.query(UploadQuery).get("name"), self.request.data
        if sent := self.request.FILES.getlist("file"):
            name = name or sent[0].name
        streams = sent if isinstance(data, QueryDict) else [*dict(data).values()]
        if not name or len(streams) != 1:
            fault = "Send one file as the form's `file`, or as the body with ?name=NAME."
            raise InvalidInput({"file": [fault]})
        return self.show(attachments.upload(name=name, stream=streams[0]), status=201)

    @documented(
        "Download an image or a PDF",
        operation_id="attachments_retrieve",
        responses={(200, media_type): OpenApiTypes.BINARY for media_type in KINDS},
    )
    def download(self, *_: Any, **__: Any) -> HttpResponse:
        file = stored_file(self.kwargs["digest"])
        return served(file.content, file.media_type, file.digest)


class MissingViewSet(RegistryViewSet):
    queryset = StoredFile.objects.all()
    serializer_class = MissingSerializer

    @documented(
        "Say which of these files still have to be uploaded",
        operation_id="attachments_missing",
        request=DigestsSerializer,
        example={"digests": [digest_of(b"")]},
        responses={200: MissingSerializer},
    )
    def missing(self, *_: Any, **__: Any) -> Response:
        return self.show({"missing": attachments.missing(self.body(DigestsSerializer)["digests"])})
