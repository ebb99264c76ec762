"""What creating a run and creating a batch have in common."""

from evaluation.common.naming import camel
from evaluation.experiments.validation import experiment_faults
from registry.models import ExperimentRow, PromptVersion
from registry.services.validation import find, validate


def validate_experiment(row: ExperimentRow) -> None:
    row.model_name = row.model_name.strip()
    row.model_version = (row.model_version or "").strip() or None
    row.endpoint = row.endpoint or None
    fields = {camel(name): getattr(row, name) for name in row.EXPERIMENT_FIELDS}
    validate(row, experiment_faults(fields))


def attach_prompt(row: ExperimentRow) -> None:
    row.prompt_version = find(
        PromptVersion.objects.filter(workflow=row.workflow),
        row.prompt_version_id,
        field="promptVersionId",
    )
