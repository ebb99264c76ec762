"""The form that approves a batch as a baseline."""

from typing import Any

from django import forms
from django.contrib import messages

from registry.admin.shared.forms import ServiceForm, Text
from registry.admin.shared.links import page_of
from registry.admin.shared.pages import FormPage
from registry.admin.shared.pairs import BATCHES
from registry.models import Baseline, EvaluationBatch
from registry.services import baselines
from registry.services.accounts import Right


class ApprovalForm(ServiceForm):
    name = forms.CharField(
        label="Baseline name", help_text="Earlier approvals under this name stay as its history."
    )
    note = Text(rows=2, required=False, empty_value=None, help_text="Why this is the one to keep.")


def suggested_name(batch: EvaluationBatch) -> dict[str, str]:
    last = Baseline.objects.filter(workflow=batch.workflow_id).order_by("pk").last()
    return {"name": last.name if last else "production"}


class Approve(FormPage):
    section = "evaluationbatch"
    right = right_to_write = Right.APPROVE
    form_class = ApprovalForm
    button = "Approve"
    rows = BATCHES

    def context(self) -> dict[str, Any]:
        return {
            "title": f"Approve batch {self.row.pk} as a baseline",
            "workflow": self.row.workflow,
            "lead": "This freezes the checks' results. Later batches are compared with them.",
        }

    def form_options(self) -> dict[str, Any]:
        return {"initial": suggested_name(self.row)}

    def save(self, form: ApprovalForm) -> str:
        author: Any = self.request.user
        baseline = baselines.approve_baseline(batch=self.row, author=author, **form.cleaned_data)
        messages.success(self.request, f"{self.row} is now the baseline {baseline.name}.")
        return page_of(self.row.workflow)
