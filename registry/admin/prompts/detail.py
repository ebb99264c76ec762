"""A prompt version's page, with what changed since the version before."""

from typing import Any

from registry.admin.shared.diffs import prompt_diff, whole_prompt
from registry.admin.shared.pages import Page
from registry.models import PromptVersion


class PromptPage(Page):
    template = "registry/prompt.html"
    section = "promptversion"
    rows = PromptVersion.objects.select_related("workflow")

    def context(self) -> dict[str, Any]:
        prompt = self.row
        previous = prompt.workflow.prompt_versions.filter(pk__lt=prompt.pk).order_by("pk").last()
        return {
            "title": f"Prompt {prompt}",
            "workflow": prompt.workflow,
            "prompt": prompt,
            "previous": previous,
            "diff": previous and prompt_diff(previous, prompt),
            "text": whole_prompt(prompt),
            "batches": prompt.evaluationbatch_set.order_by("-pk")[:10],
        }
