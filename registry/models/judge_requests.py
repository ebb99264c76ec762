from django.db import models

from registry.models.base import Leased, OrderedJSONField
from registry.models.workflows import Workflow


class JudgeRequest(Leased):
    """Asks a worker to put labelled answers to today's judge. It holds none of the labels."""

    workflow = models.ForeignKey(Workflow, models.PROTECT, related_name="+")
    settings = OrderedJSONField(help_text="The judge, and how many calls it gets at a time.")
    answers = OrderedJSONField(null=True, help_text="Those to decide, until that is done.")
    decisions = OrderedJSONField(help_text="Of all that were labelled then, by the answer's key.")
    created_at = models.DateTimeField(auto_now_add=True)
    completed_at = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(
                fields=["workflow"],
                condition=models.Q(completed_at=None),
                name="one_open_judge_request",
            )
        ]

    def __str__(self) -> str:
        return f"Judge request {self.pk}"
