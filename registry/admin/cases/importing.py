"""Importing cases, with a preview first, and exporting them."""

import io
import shlex
from typing import IO, Any

from django import forms
from django.contrib import messages
from django.core.files.uploadedfile import TemporaryUploadedFile
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.utils.http import content_disposition_header

from evaluation.casefiles import (
    FORMATS,
    CaseFileError,
    encoding_notice,
    parse_mapping,
    read_cases,
    write_cases,
)
from evaluation.casefiles.columns import Headers, squash
from evaluation.casefiles.reading import survey
from evaluation.logs.collecting import MAX_SAMPLE
from evaluation.logs.formats import is_log
from registry.admin.cases.choices import AS_NAMED, KEYED, KINDS, TARGETS, Choice, choices
from registry.admin.cases.preview import preview, tally
from registry.admin.shared.forms import Lines, ServiceForm
from registry.admin.shared.pages import AdminView, WorkflowFormPage, page_of
from registry.models import Workflow
from registry.services import attachments, imports, workflows
from registry.services.logs import collect_cases

MAPPING = "Column mapping"


class ImportForm(ServiceForm):
    file = forms.FileField(
        help_text="Cases as CSV, TSV, xlsx, JSON, JSON Lines or YAML, or a log of conversations."
    )
    holds = forms.ChoiceField(
        label="The file holds",
        choices=[("", "Whichever it looks like"), ("cases", "Cases"), ("log", "A log")],
        required=False,
    )
    sample = forms.IntegerField(
        min_value=1,
        max_value=MAX_SAMPLE,
        required=False,
        help_text="How many conversations to take from a log: those with bad feedback first, and "
        "then the most varied.",
    )
    no_redact = forms.BooleanField(
        required=False, label="Keep a log's personal data and keys, in place of placeholders"
    )
    sheet = forms.CharField(
        required=False, empty_value=None, help_text="For a workbook with several sheets."
    )
    columns = Lines(
        label=MAPPING,
        rows=2,
        code=True,
        help_text="For a table with no header, or for nested keys: 1=input.question or "
        "question.stem=input.question, one to a line.",
    )
    remove = forms.BooleanField(
        required=False, label="Remove from its cases whatever the file has no column for"
    )
    own_direction = ("sheet", "columns")

    def clean_columns(self) -> list[str]:
        """Takes the command's options too, as they are pasted from the manual."""
        items: list[str] = []
        for line in self.cleaned_data["columns"]:
            try:
                words = shlex.split(line.removesuffix("\\")) if line.startswith("--map") else [line]
            except ValueError:
                raise forms.ValidationError(f"{MAPPING}: a quote is not closed.") from None
            items += (word.removeprefix("--map=") for word in words if word != "--map")
        return items

    def matches(self) -> dict[str, str]:
        """The id of the case that each ticked row is to update, by the row's name."""
        data: Any = self.data
        return {name: pk for pk, _, name in (each.partition(" ") for each in data.getlist("match"))}


class ImportCases(WorkflowFormPage):
    """Keeps no file between the preview and the import: the browser sends it each time."""

    template = "registry/case/import.html"
    title = "Import cases"
    section = "evaluationcase"
    form_class = ImportForm
    choices: list[Choice] = []

    def context(self) -> dict[str, Any]:
        menus = {"targets": TARGETS.items(), "keyed": KEYED, "kinds": KINDS.items()}
        needs_choices = any(choice.target != AS_NAMED for choice in self.choices)
        return super().context() | menus | {"choices": self.choices, "needs_choices": needs_choices}

    def save(self, form: ImportForm) -> str | HttpResponseBase:
        given, upload = form.cleaned_data, form.cleaned_data["file"]
        may_be_log = not (given["holds"] or given["columns"])
        if given["holds"] == "log" or (may_be_log and is_log(_content(upload), upload.name)):
            return self._collect(form)
        reading = {"filename": upload.name, "sheet": given["sheet"]}
        mapping = parse_mapping(given["columns"], MAPPING)
        found = survey(_content(upload), headers=Headers(mapping, MAPPING), **reading)
        self.choices = list(choices(found, self.workflow, self.request.POST))
        if unchosen := [choice.header for choice in self.choices if not choice.target]:
            return self.show(form=form, unchosen=unchosen)
        mapping |= {each.header: each.mapped_to for each in self.choices if each.target != AS_NAMED}
        files = attachments.gathered(self.request.FILES.getlist("attachments"))
        entries = read_cases(_content(upload), columns=mapping, files=files, **reading)
        options: dict[str, Any] = {"keep": not given["remove"], "matches": form.matches()}
        notice = entries.encoding and encoding_notice(upload.name, entries.encoding)
        if "confirm" not in self.request.POST:
            shown = preview(self.workflow, entries, **options)
            return self.show(form=form, preview=shown, encoding_notice=notice)
        with transaction.atomic():
            done = imports.import_cases(workflow=self.workflow, entries=entries, **options)
            chosen = {squash(c.header): c.remembered for c in self.choices if c.is_remembered}
            workflows.remember_import_choices(workflow=self.workflow, choices=chosen)
        if notice:
            messages.warning(self.request, notice)
        messages.success(self.request, f"Imported: {tally(done)}.")
        return page_of(self.workflow)

    def _collect(self, form: ImportForm) -> str | HttpResponseBase:
        given, upload = form.cleaned_data, form.cleaned_data["file"]
        log = collect_cases(
            workflow=self.workflow,
            log=_content(upload),
            filename=upload.name,
            sample=given["sample"],
            redact=not given["no_redact"],
        )
        options: dict[str, Any] = {"keep": True, "matches": form.matches()}
        if "confirm" not in self.request.POST:
            shown = preview(self.workflow, log.entries, **options)
            return self.show(form=form, preview=shown, log=log)
        done = imports.import_cases(workflow=self.workflow, entries=log.entries, **options)
        messages.success(self.request, f"Imported: {tally(done)}.")
        return page_of(self.workflow)


def _content(upload: Any) -> IO[bytes]:
    """Opens the upload afresh, because each reader closes the file that it is given."""
    if isinstance(upload, TemporaryUploadedFile):
        return open(upload.temporary_file_path(), "rb")
    return io.BytesIO(b"".join(upload.chunks()))


class ExportCases(AdminView):
    rows = Workflow.objects.all()

    def get(self, request: HttpRequest, **_: Any) -> HttpResponseBase:
        file_format = request.GET.get("format", "csv")
        try:
            entries = imports.export_cases(workflow=self.row, with_ids=True)
            content = write_cases(entries, file_format=file_format)
        except CaseFileError as error:
            messages.error(request, str(error))
            return HttpResponseRedirect(page_of(self.row))
        disposition = content_disposition_header(True, f"cases.{file_format}")
        return HttpResponse(
            content, FORMATS[file_format], headers={"Content-Disposition": disposition}
        )
