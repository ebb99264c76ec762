"""Importing and exporting a workflow's cases."""

import io
import shutil
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiExample, OpenApiRequest
from rest_framework import serializers
from rest_framework.exceptions import UnsupportedMediaType
from rest_framework.parsers import BaseParser, MultiPartParser
from rest_framework.response import Response

from evaluation.casefiles import FORMATS, parse_mapping, read_cases, write_cases
from evaluation.common.errors import InvalidInput
from evaluation.common.sequences import MEMORY_BYTES
from evaluation.logs.collecting import MAX_SAMPLE
from registry.api.fields import CamelSerializer, Flag, Integer, Query, Text, texts
from registry.api.schema import documented
from registry.api.views import RegistryViewSet, download
from registry.models import EvaluationCase
from registry.services import attachments, imports
from registry.services.import_changes import Options, Side, Spelling
from registry.services.import_outcome import Note
from registry.services.logs import collect_cases

FORMAT_OF = {media_type: name for name, media_type in FORMATS.items()}
RECORDS = {"type": "array", "items": {"type": "object"}}
RECORD = {
    "name": "Delivered order",
    "inputPayload": {"message": "Where is order 7?", "tracking": "Delivered on Monday"},
    "expectedOutput": {"status": "DELIVERED"},
}
TABLE = "name,input.message,expected.status\nLost order,Where is it?,INSUFFICIENT_INFORMATION\n"


def sample(schema: Any, value: Any, media_type: str) -> OpenApiRequest:
    example = OpenApiExample("Example", value, media_type=media_type)
    return OpenApiRequest(schema, examples=[example])


class ImportQuery(Query):
    dry_run = serializers.BooleanField(default=False, help_text="Count, but store nothing.")
    overwrite = serializers.BooleanField(
        default=False, help_text="Take the file's row where the registry has changed the case too."
    )
    spelling = serializers.ChoiceField(
        list(Spelling), required=False, help_text="Which to store where a table has 7 for 007."
    )
    format = serializers.ChoiceField(
        list(FORMATS), required=False, help_text="By default, from Content-Type or the file name."
    )
    map = texts(default=list, help_text="`text=input.message` or `id=ignore`. Repeatable.")
    sheet = Text(required=False)
    log = serializers.BooleanField(default=False, help_text="Collect new cases from a log.")
    sample = serializers.IntegerField(
        required=False, min_value=1, max_value=MAX_SAMPLE, help_text="How many to take from a log."
    )
    redact = serializers.BooleanField(
        required=False,
        allow_null=True,
        default=None,
        help_text="`false` keeps a log's personal data and keys.",
    )


class ExportQuery(Query):
    format = serializers.ChoiceField(list(FORMATS), default="json")


class UploadSerializer(serializers.Serializer):
    file = serializers.FileField()


class CasesUploadSerializer(UploadSerializer):
    attachments = serializers.ListField(
        child=serializers.FileField(), required=False, help_text="The files that the cases name."
    )


class MissingColumnSerializer(CamelSerializer):
    column = Text()
    cases = Integer(help_text="How many cases lost the value that they had there.")
    critical = Flag(help_text="Whether a critical check was among those values.")


class SameInputSerializer(CamelSerializer):
    name = Text()
    existing_name = Text()


class RenamedInputSerializer(CamelSerializer):
    key = Text()
    new_key = Text()


class ImportNoticeSerializer(CamelSerializer):
    kind = serializers.ChoiceField(list(map(str, Note)))
    message = Text()
    count = Integer()
    cases = texts(help_text=f"The names of the first {imports.MOST_NAMED:,}.")


class ImportedSerializer(CamelSerializer):
    created = Integer()
    updated = Integer()
    unchanged = Integer()
    dry_run = Flag()
    encoding = Text(
        required=False, help_text="The code page that the file was read in. Absent for Unicode."
    )
    missing_columns = MissingColumnSerializer(
        many=True, required=False, help_text="What was removed because the file has no such column."
    )
    same_input = SameInputSerializer(
        many=True, required=False, help_text="The new cases that have an existing case's input."
    )
    renamed_inputs = RenamedInputSerializer(
        many=True, required=False, help_text="The inputs whose columns were renamed."
    )
    notices = ImportNoticeSerializer(
        many=True, required=False, help_text="What to know of some cases, such as a lost check."
    )
    log_summary = texts(required=False, help_text="What became of a log's records, in sentences.")
    system_prompt = Text(required=False, help_text="A log's commonest, which its cases leave out.")


class WholeBody(BaseParser):
    media_type = "*/*"

    def parse(self, stream: IO[Any], media_type: Any = None, parser_context: Any = None) -> Any:
        body = SpooledTemporaryFile(MEMORY_BYTES)  # noqa: SIM115
        shutil.copyfileobj(stream, body)
        body.seek(0)
        return {"body": body}


class CaseFileViewSet(RegistryViewSet):
    queryset = EvaluationCase.objects.all()
    serializer_class = ImportedSerializer
    parser_classes = (MultiPartParser, WholeBody)

    @documented(
        "Import cases by id or name, all or nothing",
        operation_id="evaluation_cases_import",
        parameters=[ImportQuery],
        request={
            "multipart/form-data": CasesUploadSerializer,
            "application/json": sample(RECORDS, [RECORD], "application/json"),
            "text/csv": sample(OpenApiTypes.STR, TABLE, "text/csv"),
        },
    )
    def load(self, *_: Any, **__: Any) -> Response:
        workflow, query = self.workflow, self.query(ImportQuery)
        # A log's own content tells its format, so a bare body needs no media type.
        is_bare_log = query["log"] and not self.request.FILES
        file, filename = sent_file(self.request, "json" if is_bare_log else query.get("format"))
        log = None
        if query["log"]:
            log = collect_cases(
                workflow=workflow,
                log=io.BytesIO(file) if isinstance(file, bytes) else file,
                filename=filename,
                sample=query.get("sample"),
                redact=query["redact"] is not False,
            )
            entries = log.entries
        elif "sample" in query or query["redact"] is not None:
            raise InvalidInput({"log": ["sample and redact are for a log. Add log=true."]})
        else:
            columns, sheet = parse_mapping(query["map"]), query.get("sheet")
            files = attachments.gathered(self.request.FILES.getlist("attachments"))
            entries = read_cases(file, filename=filename, columns=columns, sheet=sheet, files=files)
        options = Options(
            otherwise=Side.FILE if query["overwrite"] else None,
            spelling=query.get("spelling"),
            author=self.request.user.get_username(),
        )
        try:
            imported = imports.import_cases(
                workflow=workflow, entries=entries, dry_run=query["dry_run"], options=options
            )
        except imports.Conflicts as conflicts:
            raise conflicts.advising("overwrite=true") from None
        except imports.Respelt as respelt:
            raise respelt.advising("spelling=") from None
        notices = {
            "encoding": entries.encoding,
            "log_summary": log and log.tally.sentences(),
            "system_prompt": log and log.system,
            "missing_columns": [
                {"column": column, "cases": count, "critical": column in imported.critical_columns}
                for column, count in imported.missing_columns.items()
            ],
            "same_input": [
                {"name": new, "existing_name": old} for new, old in imported.same_input.items()
            ],
            "renamed_inputs": [
                {"key": old, "new_key": new} for old, new in imported.renamed_inputs.items()
            ],
            "notices": [
                {
                    "kind": notice.kind,
                    "message": notice.message,
                    "count": len(notice.cases),
                    "cases": notice.cases[: imports.MOST_NAMED],
                }
                for notice in imported.notices
            ],
        }
        given = {name: notice for name, notice in notices.items() if notice}
        return self.show({**imported.counts, "dry_run": query["dry_run"], **given})

    @documented(
        "Export every case",
        operation_id="evaluation_cases_export",
        parameters=[ExportQuery],
        responses={(200, media_type): OpenApiTypes.ANY for media_type in FORMAT_OF},
    )
    def export(self, *_: Any, **__: Any) -> HttpResponse:
        file_format = self.query(ExportQuery)["format"]
        content = write_cases(imports.export_cases(workflow=self.workflow), file_format=file_format)
        return download(content, f"cases.{file_format}", FORMATS[file_format])


def sent_file(request: Any, file_format: str | None) -> tuple[IO[bytes] | bytes, str]:
    media_type = request.content_type.partition(";")[0].strip().lower()
    if media_type == MultiPartParser.media_type:
        if (upload := request.FILES.get("file")) is None or request.POST:
            raise InvalidInput({"file": ["Send the file alone, with options in the query."]})
        return upload.file or b"", f"{upload.name}{f'.{file_format}' if file_format else ''}"
    if (file_format := file_format or FORMAT_OF.get(media_type)) is None:
        detail = f"Send one of {', '.join(FORMAT_OF)}, or name the format as in ?format=csv."
        raise UnsupportedMediaType(media_type, detail)
    return dict(request.data).get("body", b""), f"body.{file_format}"
