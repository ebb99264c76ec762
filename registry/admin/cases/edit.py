"""A case's page, and adding and editing a case."""

import json
from functools import cached_property
from itertools import zip_longest
from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.db.models import Prefetch
from django.http import HttpRequest, HttpResponseBase
from django.template.response import TemplateResponse
from django.utils.http import url_has_allowed_host_and_scheme

from evaluation.casefiles.merging import with_edits
from evaluation.cases.case import FIELDS
from evaluation.common.errors import InvalidInput
from registry.admin.cases.form import (
    CaseForm,
    TrialForm,
    initial_values,
    last_experiment,
    sections,
    with_blank_inputs,
)
from registry.admin.cases.rows import Rows, as_typed, same
from registry.admin.cases.tool_names import ToolNames
from registry.admin.shared.answers import shown_output
from registry.admin.shared.diffs import conflict_notice, differences, text_diff
from registry.admin.shared.experiment_forms import IDENTITY
from registry.admin.shared.pages import (
    REFUSALS,
    FormPage,
    Page,
    WorkflowFormPage,
    get_row,
    page_of,
    row_from_query,
    url,
)
from registry.admin.shared.plots import Dot, Scale, plot
from registry.models import (
    CaseRevision,
    EvaluationCase,
    EvaluationRun,
    PromptStatus,
    PromptVersion,
    Result,
    RunStatus,
    Workflow,
)
from registry.services import attachments, cases, trials
from registry.templatetags.workspace import tone

CASES = EvaluationCase.objects.select_related("workflow", "revision")
RUNS_SHOWN = 30
REVISIONS_SHOWN = 10
# Turns answer one another, so two editors' conversations are not mixed.
_WHOLE = ("messages",)
_NAMING_MODELS = [
    f"trial-{role}{box}" for role in ("", "judge-", "user_model-") for box in IDENTITY
]


class CasePage(Page):
    template = "registry/case/page.html"
    section = "evaluationcase"
    rows = CASES

    def context(self) -> dict[str, Any]:
        case = self.row
        results = Prefetch("result", Result.objects.select_related("author"))
        related = case.runs.prefetch_related("prompt_version", results, "revision")
        runs = list(related.order_by("-pk")[:RUNS_SHOWN])
        answered = [run for run in reversed(runs) if run.result and run.status != RunStatus.ERROR]
        revisions = list(case.revisions.order_by("-pk")[: REVISIONS_SHOWN + 1])
        return {
            "title": case.name,
            "workflow": case.workflow,
            "case": case,
            "runs": runs,
            "plot": plot([*map(_dot, answered)], Scale(0, 100, "{:g}".format)),
            "revisions": [
                (revision, earlier and text_diff(_as_text(earlier), _as_text(revision)))
                for revision, earlier in zip_longest(revisions, revisions[1:])
            ][:REVISIONS_SHOWN],
        }


def _dot(run: Any) -> Dot:
    score, version = run.result.score, run.prompt_version.version
    title = f"{run}, prompt {version}: {score}"
    return Dot(float(score), title, page_of(run), run.created_at, version, tone(run.status))


def _as_text(revision: CaseRevision) -> str:
    return json.dumps({"name": revision.name, **revision.content}, indent=2, ensure_ascii=False)


class CaseFormPage(FormPage):
    """The form for a case. Only Save stores the case; other buttons show it again as typed."""

    template = "registry/case/form.html"
    section = "evaluationcase"
    form_class = CaseForm
    button = "Save case"
    workflow: Any
    # A new case has none of these.
    case: Any = None
    opened: Any = None
    run: Any = None

    @cached_property
    def prompt(self) -> PromptVersion | None:
        usable = self.workflow.prompt_versions.exclude(status=PromptStatus.DEPRECATED)
        return self.run.prompt_version if self.run else usable.order_by("pk").last()

    @cached_property
    def tools(self) -> ToolNames:
        return ToolNames(self.workflow)

    def form_options(self) -> dict[str, Any]:
        initial = initial_values(self.case, self.opened)
        if self.request.method != "POST":
            initial = with_blank_inputs(initial, self.workflow, self.prompt)
        return {"initial": initial}

    def post(self, request: HttpRequest, **_: Any) -> HttpResponseBase:
        if self.workflow and (errors := self._take_uploads(request)):
            typed = CaseForm(request.POST, **self.form_options()).typed()
            return self.show(form=CaseForm(initial=typed), upload_errors=errors)
        if self.workflow and "try" in request.POST:
            return self._try(CaseForm(request.POST, **self.form_options()))
        switched = request.POST.get("switch", "")
        if self.workflow and isinstance(CaseForm.base_fields.get(switched), Rows):
            return self._switch(CaseForm(request.POST), switched)
        return super().post(request)

    def show(self, **more: Any) -> TemplateResponse:
        if "trial_form" not in more:
            last = self.run or last_experiment(self.workflow)
            initial = (last.settings if last else {}) | {"prompt_version": self.prompt}
            sent = TrialForm(self.request.POST or self.request.GET, workflow=self.workflow)
            initial |= {field.name: field.data for field in sent if field.data is not None}
            more["trial_form"] = TrialForm(workflow=self.workflow, initial=initial)
        form = more["form"]
        return super().show(sections=sections(form, self.prompt), **self.tools.shown(form), **more)

    def typed_fields(self, form: CaseForm) -> dict[str, Any]:
        """The whole case as it stands in the form, which may have no name yet."""
        content = self.opened.content if self.opened else {}
        return content | form.edits(content) | {"name": form.cleaned_data["name"] or "New case"}

    def settle_tools(self, form: CaseForm) -> None:
        if warning := self.tools.settle(form, self.typed_fields(form)):
            messages.warning(self.request, warning)

    def warn_of_missing_inputs(self, case: EvaluationCase) -> None:
        payload = case.current.definition.input_payload
        if self.prompt and (missing := self.prompt.prompt.missing_fields(payload)):
            names = ", ".join(f"{{{{{name}}}}}" for name in missing)
            warning = f"Prompt {self.prompt} cannot run this case, which has no input for {names}."
            messages.warning(self.request, warning)

    def _take_uploads(self, request: Any) -> list[str]:
        """Stores each file at once and ticks it, since a page cannot show a file as chosen."""
        uploads, errors = request.FILES.getlist("uploads"), []
        if request.POST.get("has_uploads") and not uploads:
            return ["The files did not arrive. Choose them again."]
        request.POST = request.POST.copy()
        for upload in uploads:
            try:
                reference = attachments.upload(name=upload.name, stream=upload).reference
            except InvalidInput as error:
                errors += error.fields["file"]
            else:
                if reference not in request.POST.getlist("attachments"):
                    request.POST.appendlist("attachments", reference)
        return errors

    def _switch(self, form: CaseForm, name: str) -> HttpResponseBase:
        try:
            return self.show(form=CaseForm(initial=form.switched(name)), switched=name)
        except forms.ValidationError as error:
            again = CaseForm(initial=form.typed())
            return self.show(form=again, switched=name, switch_error=error.messages[0])

    def _try(self, form: CaseForm) -> HttpResponseBase:
        form.fields["name"].required = False
        trial_form = TrialForm(self.request.POST, workflow=self.workflow)
        shown = {"form": form, "trial_form": trial_form, "tried": True}
        if not (form.is_valid() and trial_form.is_valid()):
            return self.show(**shown)
        try:
            fields = self.typed_fields(form)
            result = trials.try_case(
                workflow=self.workflow,
                fields=fields,
                confirmed_tools=self.tools.check(form, fields),
                **trial_form.settings(self.run or last_experiment(self.workflow)),
            )
        except REFUSALS as error:
            of_case = isinstance(error, InvalidInput) and error.fields.keys() & FIELDS
            (form if of_case else trial_form).refuse(error)
            return self.show(**shown)
        return self.show(**shown, trial=shown_output(result))


class AddCase(CaseFormPage, WorkflowFormPage):
    title = "New case"

    @transaction.atomic
    def save(self, form: CaseForm) -> str:
        fields = {"taskType": form.cleaned_data["task_type"]} | form.edits({})
        case = cases.create_case(workflow=self.workflow, fields=fields)
        self.settle_tools(form)
        self.warn_of_missing_inputs(case)
        if "another" not in self.request.POST:
            return page_of(case)
        messages.success(self.request, f"Saved {case}.")
        # Until there is a batch for Try to start from, it keeps the models that were typed.
        names = () if last_experiment(self.workflow) else _NAMING_MODELS
        models = {name: self.request.POST.get(name) or None for name in names}
        return url("registry_evaluationcase_add", workflowId=self.workflow.pk, **models)


class EditCase(CaseFormPage):
    rows = CASES

    @cached_property
    def workflow(self) -> Workflow:
        return self.row.workflow

    @cached_property
    def case(self) -> EvaluationCase:
        return self.row

    @cached_property
    def opened(self) -> CaseRevision:
        """Edits are found against the revision that was opened, so they undo nobody else's."""
        pk = self.request.POST.get("opened_revision")
        return get_row(self.row.revisions.all(), pk) if pk else self.row.current

    @cached_property
    def run(self) -> EvaluationRun | None:
        return row_from_query(self.request, "runId", self.row.runs.all())

    def context(self) -> dict[str, Any]:
        run = self.run
        return {
            "title": f"Edit {self.row}",
            "workflow": self.workflow,
            "case": self.row,
            "run": run,
            "output": run and run.result and shown_output(run.result),
        }

    def save(self, form: CaseForm) -> str | HttpResponseBase:
        with transaction.atomic():
            cases.lock_cases(self.row.workflow_id)
            case = CASES.get(pk=self.row.pk)
            if edits := form.edits(case.current.content):
                if theirs := differences(self._as_opened(form), _fields(case, case.current)):
                    again = self._on_top(form, case)
                    return self.show(form=again, conflict=conflict_notice("case"), theirs=theirs)
                case = cases.update_case(case=case, fields=edits)
                self.warn_of_missing_inputs(case)
            self.settle_tools(form)  # An imported case may need only its tool confirmed.
        notice = "Saved. Earlier runs keep their results until their batch is rescored."
        unedited = "Saved." if form.cleaned_data["other_tools"] else "Nothing was changed."
        messages.success(self.request, notice if edits else unedited)
        back = self.request.GET.get("next", "")
        if back.startswith("/") and url_has_allowed_host_and_scheme(back, None):
            return back
        return page_of(case)

    def _on_top(self, form: CaseForm, case: EvaluationCase) -> CaseForm:
        mine = initial_values(case, self.opened, form.edits(self.opened.content))
        opened, theirs = (initial_values(case, each) for each in (self.opened, case.current))
        return CaseForm(initial=_merged(opened, mine, theirs))

    def _as_opened(self, form: CaseForm) -> dict[str, Any]:
        typed = form.cleaned_data
        fields = _fields(self.row, self.opened)
        if typed["opened_enabled"] is not None:
            fields["enabled"] = typed["opened_enabled"]
        if as_typed(typed["opened_task_type"]) not in ("", as_typed(self.row.task_type)):
            fields["taskType"] = typed["opened_task_type"]
        return fields


def _fields(case: EvaluationCase, revision: CaseRevision) -> dict[str, Any]:
    return revision.definition.all_fields() | {"taskType": case.task_type, "enabled": case.enabled}


def _merged(opened: dict[str, Any], mine: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any]:
    """Merges two editors' values of the form. Where both changed one key or box, mine wins."""
    merged = {}
    for name, value in mine.items():
        sides = (opened[name], value, theirs[name])
        if same(opened[name], value):
            merged[name] = theirs[name]
        elif same(opened[name], theirs[name]) or name in _WHOLE:
            merged[name] = value
        elif any(isinstance(side, dict) for side in sides):
            merged[name] = with_edits(*(side or {} for side in sides))
        else:
            merged[name] = _merged_items(*sides) if isinstance(value, list) else value
    return merged


def _merged_items(opened: list[Any], mine: list[Any], theirs: list[Any]) -> list[Any]:
    kept = [item for item in theirs if _has(mine, item) or not _has(opened, item)]
    return kept + [item for item in mine if not _has([*opened, *theirs], item)]


def _has(items: list[Any], item: Any) -> bool:
    return any(same(each, item) for each in items)
