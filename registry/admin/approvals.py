"""Approving a batch as a baseline, retiring one, and the list of approvals."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.contrib import admin, messages

from evaluation.comparison.gate import MAX_ALPHA
from registry.admin.shared.forms import ServiceForm, Text
from registry.admin.shared.lists import ReadOnlyList, excerpt, link
from registry.admin.shared.pages import FormPage, page_of, row_from_query
from registry.admin.shared.pairs import BATCHES, Pair
from registry.models import Baseline, EvaluationBatch, Snapshot
from registry.queries.baselines import current_baselines, default_gate
from registry.services import baselines
from registry.services.accounts import Right
from registry.services.verdicts import ensure_verdict
from registry.templatetags.workspace import when


class ApprovalForm(ServiceForm):
    name = forms.CharField(
        label="Baseline name", help_text="Earlier approvals under this name stay as its history."
    )
    note = Text(rows=2, required=False, empty_value=None, help_text="Why this is the one to keep.")
    gate = forms.ChoiceField(
        choices=[
            ("strict", "Strict: any worse case"),
            ("significant", "Significant: worse beyond chance"),
        ],
        required=False,
        help_text="What makes a later batch regress. A noisy model needs the significant gate.",
    )
    alpha = forms.FloatField(
        required=False, help_text=f"The significant gate's rate of false alarms, up to {MAX_ALPHA}."
    )

    def __init__(self, *args: Any, current: Iterable[Baseline], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if said := [f"{b} is batch {b.batch_id}, under the {b.gate} gate" for b in current]:
            replaces = "It replaces the baseline of this name, which stays as history."
            self.fields["name"].help_text = f"{replaces} Now {'; '.join(said)}."


def approval_options(
    batch: EvaluationBatch, against: Baseline | Snapshot | EvaluationBatch | None = None
) -> dict[str, Any]:
    """The form's options. It offers to replace the baseline that the batch is shown against."""
    approvals = batch.workflow.baselines.select_related("batch").order_by("-pk")
    current = {approval.name: approval for approval in current_baselines(approvals)}
    held_to = (each.baseline for each in batch.stored_comparisons[:1])  # the worst
    sides = (against, batch, *held_to, batch.snapshot, batch.baseline, *current.values())
    names = (_name_of(side, current.values()) for side in sides if side)
    name = next(filter(None, names), "production")
    gate, alpha = default_gate(batch, current.get(name))
    return {"initial": {"name": name, "gate": gate, "alpha": alpha}, "current": current.values()}


def _name_of(
    side: Baseline | Snapshot | EvaluationBatch, current: Iterable[Baseline]
) -> str | None:
    """A batch goes by the name under which it, or a batch that it was made from, is approved."""
    if isinstance(side, Snapshot):
        return str(side.header["name"])
    if isinstance(side, Baseline):
        return side.name
    own = next((approval.name for approval in current if approval.batch_id == side.pk), None)
    return own or (_name_of(side.parent, current) if side.parent else None)


class Approve(FormPage):
    template = "registry/batch/approve.html"
    section = "evaluationbatch"
    right = right_to_write = Right.APPROVE
    form_class = ApprovalForm
    button = "Approve"
    rows = BATCHES

    def context(self) -> dict[str, Any]:
        regressed = self.row.comparisons.filter(verdict="REGRESSED")
        return {
            "regressed": [
                Pair.of_stored(each, self.row)
                for each in regressed.select_related("baseline__batch")
            ],
            "title": f"Approve batch {self.row.pk} as a baseline",
            "workflow": self.row.workflow,
            "lead": "This freezes the checks' results. Later batches are compared with them.",
        }

    def form_options(self) -> dict[str, Any]:
        return approval_options(ensure_verdict(self.row))

    def save(self, form: ApprovalForm) -> str:
        author: Any = self.request.user
        others = BATCHES.filter(workflow=self.row.workflow)
        candidate = row_from_query(self.request, "candidateBatchId", others)
        named = self.row.workflow.baselines.filter(name=form.cleaned_data["name"])
        earlier = current_baselines(named).first()
        baseline = baselines.approve_baseline(batch=self.row, author=author, **form.cleaned_data)
        messages.success(self.request, f"{self.row} is now the baseline {baseline.name}.")
        if earlier and earlier.gate != baseline.gate:
            changed = f"Its gate is now {baseline.gate}, where it was {earlier.gate}."
            messages.warning(self.request, changed)
        for warning in baselines.approval_warnings(baseline):
            messages.warning(self.request, warning)
        if candidate and candidate != self.row:
            return Pair.of(baseline, candidate).url
        return page_of(self.row.workflow)


class Retire(FormPage):
    section = "overview"
    right = right_to_write = Right.APPROVE
    form_class = ServiceForm
    button = "Retire"
    rows = Baseline.objects.select_related("workflow")

    def context(self) -> dict[str, Any]:
        return {
            "title": f"Retire the baseline {self.row.name}",
            "workflow": self.row.workflow,
            "lead": "No batch will be held to it, and the API will answer 404 for its name. "
            "Its approvals stay as history, and a new approval brings the name back.",
        }

    def save(self, form: ServiceForm) -> str:
        author: Any = self.request.user
        baselines.retire_baseline(baseline=self.row, author=author)
        messages.success(self.request, f"The baseline {self.row.name} is retired.")
        return page_of(self.row.workflow)


class BaselineAdmin(ReadOnlyList):
    list_display = (
        *("name", "workflow", "of_batch", "score", "gate"),
        *("approved_by", "why", "created", "retired"),
    )
    list_filter = ("workflow",)
    search_fields = ("name", "note", "approved_by__username")
    prefetch = ("workflow", "batch", "approved_by")
    pages = {"retire": ("<id:pk>/retire/", Retire)}

    @admin.display(description="batch")
    def of_batch(self, baseline: Baseline) -> str:
        return link(baseline.batch)

    def score(self, baseline: Baseline) -> str:
        return f"{baseline.totals['averageScore']:.2f}"

    @admin.display(description="note")
    def why(self, baseline: Baseline) -> str:
        return excerpt(baseline.note, 80)

    def retired(self, baseline: Baseline) -> str:
        return when(baseline.retired_at)
