"""Importing cases, with a preview first, and exporting them."""

from typing import Any

from django import forms
from django.contrib import messages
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
from registry.admin.shared.forms import Lines, ServiceForm
from registry.admin.shared.links import page_of
from registry.admin.shared.pages import AdminView, WorkflowFormPage
from registry.models import Workflow
from registry.services import imports

MOST_SHOWN = 50


class ImportForm(ServiceForm):
    file = forms.FileField(help_text="CSV, TSV, xlsx, JSON, JSON Lines or YAML.")
    columns = Lines(
        label="Column mapping",
        rows=2,
        code=True,
        help_text="For a table with other headers: text=input.message or id=ignore, one to a line.",
    )
    sheet = forms.CharField(
        required=False, empty_value=None, help_text="For a workbook with several sheets."
    )


class ImportCases(WorkflowFormPage):
    """Keeps nothing between the preview and the import: the browser sends the file twice."""

    template = "registry/case/import.html"
    title = "Import cases"
    section = "evaluationcase"
    form_class = ImportForm

    def save(self, form: ImportForm) -> str | HttpResponseBase:
        given = form.cleaned_data
        entries = read_cases(
            given["file"].file,
            filename=given["file"].name,
            columns=parse_mapping(given["columns"]),
            sheet=given["sheet"],
        )
        confirmed = "confirm" in self.request.POST
        done = imports.import_cases(workflow=self.workflow, entries=entries, dry_run=not confirmed)
        tally = f"{len(done.created)} new, {len(done.updated)} updated"
        tally += f", {len(done.unchanged)} unchanged"
        notice = entries.encoding and encoding_notice(given["file"].name, entries.encoding)
        if confirmed:
            if notice:
                messages.warning(self.request, notice)
            messages.success(self.request, f"Imported: {tally}.")
            return page_of(self.workflow)
        changes = {"UPDATED": done.updated, "NEW": done.created, "UNCHANGED": done.unchanged}
        first = [(name, change) for change, names in changes.items() for name in names[:MOST_SHOWN]]
        shown = dict(first[:MOST_SHOWN])
        cases = {entry.case.name: entry.case for entry in entries if entry.case.name in shown}
        preview = {
            "tally": tally,
            "total": len(entries),
            "rows": [(change, cases[name]) for name, change in shown.items()],
            "unchecked": sum(not entry.case.checks for entry in entries),
            "encoding_notice": notice,
        }
        return self.show(form=form, preview=preview)


class ExportCases(AdminView):
    rows = Workflow.objects.all()

    def get(self, request: HttpRequest, **_: Any) -> HttpResponseBase:
        file_format = request.GET.get("format", "csv")
        try:
            content = write_cases(imports.export_cases(workflow=self.row), file_format=file_format)
        except CaseFileError as error:
            messages.error(request, str(error))
            return HttpResponseRedirect(page_of(self.row))
        disposition = content_disposition_header(True, f"cases.{file_format}")
        return HttpResponse(
            content, FORMATS[file_format], headers={"Content-Disposition": disposition}
        )
