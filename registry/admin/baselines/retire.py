"""The page that retires a baseline, after asking."""

from typing import Any

from django.contrib import messages

from registry.admin.shared.forms import ServiceForm
from registry.admin.shared.links import page_of
from registry.admin.shared.pages import FormPage
from registry.models import Baseline
from registry.services import baselines
from registry.services.accounts import Right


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
