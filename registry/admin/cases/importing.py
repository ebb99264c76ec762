"""Importing cases, with a preview first, and exporting them."""

import io
import shlex
from typing import IO, Any

from django import forms
from django.contrib import messages
from django.core.files.uploadedfile import TemporaryUploadedFile
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.utils.html import format_html
from django.utils.http import content_disposition_header

from evaluation.casefiles import (
    FORMATS,
    CaseFileError,
    CaseList,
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
from registry.admin.cases.preview import SIDES, preview, tally
from registry.admin.shared.forms import Lines, ServiceForm
from registry.admin.shared.pages import AdminView, WorkflowFormPage, page_of
from registry.models import Workflow
from registry.services import attachments, imports, workflows
from registry.services.import_changes import Options, Side, Spelling
from registry.services.logs import collect_cases

MAPPING = "Column mapping"
_UNDECIDED = "Nothing was imported. Choose what becomes of each conflict."
_IN_DOUBT = "Nothing was imported. Say who changed the spelling."
_OUTDATED = (
    "Nothing was imported, because someone changed these cases after your preview. This is the "
    "preview as it is now."
)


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
    conflicts = forms.TypedChoiceField(
        label="Choose for all of them",
        choices=[("", "Choose…"), *SIDES.items()],
        coerce=Side,
        empty_value=None,
        required=False,
    )
    spelling = forms.TypedChoiceField(
        label="Who changed the spelling?",
        choices=[
            ("", "Choose…"),
            (Spelling.FILE, "I did: take the file's"),
            (Spelling.EXPORTED, "A spreadsheet: keep the old"),
        ],
        coerce=Spelling,
        empty_value=None,
        required=False,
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

    def options(self, *, keep: bool, author: str) -> Options:
        """Takes the ticks and the choices that were made in the preview."""
        data: Any = self.data
        ticks = (each.partition(" ") for each in data.getlist("match"))
        sides = {name: data[name] for name in data if name.startswith("side-")}
        return Options(
            keep=keep,
            matches={name: case_id for case_id, _, name in ticks},
            choices={n.removeprefix("side-"): Side(v) for n, v in sides.items() if v in SIDES},
            otherwise=self.cleaned_data["conflicts"],
            spelling=self.cleaned_data["spelling"],
            author=author,
        )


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
        notice = entries.encoding and encoding_notice(upload.name, entries.encoding)
        return self._import(form, entries, keep=not given["remove"], encoding_notice=notice)

    def _collect(self, form: ImportForm) -> str | HttpResponseBase:
        given, upload = form.cleaned_data, form.cleaned_data["file"]
        log = collect_cases(
            workflow=self.workflow,
            log=_content(upload),
            filename=upload.name,
            sample=given["sample"],
            redact=not given["no_redact"],
        )
        return self._import(form, log.entries, keep=True, log=log)

    def _import(
        self, form: ImportForm, entries: CaseList, *, keep: bool, **more: Any
    ) -> str | HttpResponseBase:
        options = form.options(keep=keep, author=self.request.user.get_username())
        held_back = None
        seen = self.request.POST.get("confirm")  # The button has the digest of its preview.
        if seen is not None and not (held_back := self._store(entries, options, seen)):
            if notice := more.get("encoding_notice"):
                messages.warning(self.request, notice)
            if "in_place" in self.request.POST:
                return HttpResponse(format_html('<a id="done" href="{}">', page_of(self.workflow)))
            return page_of(self.workflow)
        shown = preview(self.workflow, entries, options)
        if seen and seen != shown["seen"]:
            held_back = _OUTDATED
        return self.show(form=form, preview=shown, held_back=held_back, **more)

    @transaction.atomic
    def _store(self, entries: CaseList, options: Options, seen: str) -> str | None:
        """Imports just what the preview showed, or says why it cannot."""
        try:
            done = imports.import_cases(workflow=self.workflow, entries=entries, options=options)
        except imports.Conflicts:
            return _UNDECIDED
        except imports.Respelt:
            return _IN_DOUBT
        if seen and seen != done.seen:
            transaction.set_rollback(True)
            return _OUTDATED
        if self.choices:
            chosen = {squash(c.header): c.remembered for c in self.choices if c.is_remembered}
            workflows.remember_import_choices(workflow=self.workflow, choices=chosen)
        messages.success(self.request, f"Imported: {tally(done)}.")
        return None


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
            entries = imports.export_cases(workflow=self.row)
            content = write_cases(entries, file_format=file_format)
        except CaseFileError as error:
            messages.error(request, str(error))
            return HttpResponseRedirect(page_of(self.row))
        disposition = content_disposition_header(True, f"cases.{file_format}")
        return HttpResponse(
            content, FORMATS[file_format], headers={"Content-Disposition": disposition}
        )
