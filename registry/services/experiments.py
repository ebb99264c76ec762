"""What creating a run and creating a batch have in common."""

from collections.abc import Sequence

from evaluation.checks.table import ONLY_IN_A_SUITE
from evaluation.common.errors import InvalidInput
from evaluation.common.naming import camel
from evaluation.common.phrases import listing
from evaluation.experiments.thresholds import threshold_faults
from evaluation.experiments.validation import default_model_name, experiment_faults
from providers import APPLICATIONS, PYTHON
from registry.errors import InvalidState
from registry.models import ExperimentRow, PromptVersion
from registry.services.validation import find, validate
from registry.services.workflows import ensure_no_prompt


def validate_experiment(row: ExperimentRow) -> None:
    row.model_name = row.model_name.strip() or default_model_name(vars(row))
    row.model_version = (row.model_version or "").strip() or None
    row.endpoint = row.endpoint or None
    fields = {camel(name): getattr(row, name) for name in row.EXPERIMENT_FIELDS}
    faults = experiment_faults(fields)
    if row.prompt_version_id is None and row.provider not in APPLICATIONS:
        faults["promptVersionId"] = ["This field is required."]
    if fields.get("thresholds") and (found := threshold_faults(fields["thresholds"])):
        faults["thresholds"] = found
    validate(row, faults)


def refuse_function(row: ExperimentRow) -> None:
    if row.provider == PYTHON or row.function is not None:
        raise InvalidInput({"provider": [f"{ONLY_IN_A_SUITE} Use `evalreg run`."]})


def refuse_python_checks(case_names: Sequence[str]) -> None:
    if case_names:
        advice = "The server never runs code. Use `evalreg run` or `evalreg rescore` on the suite."
        raise InvalidState(f"{listing('with a python check', case_names)[0]} {advice}")


def attach_prompt(row: ExperimentRow) -> None:
    if row.prompt_version_id is None:
        row.prompt_version = ensure_no_prompt(workflow=row.workflow)
        return
    row.prompt_version = find(
        PromptVersion.objects.filter(workflow=row.workflow),
        row.prompt_version_id,
        field="promptVersionId",
    )
