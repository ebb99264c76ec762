"""Finding a prompt version by the names that a suite gives."""

from evaluation.cases.case import name_key
from registry.models import PromptVersion


def find_prompt_version(workflow: str, version: str) -> PromptVersion | None:
    return PromptVersion.objects.filter(
        workflow__name_key=name_key(workflow.strip()), version_key=name_key(version)
    ).first()
