"""What creating a run and creating a batch have in common."""

from collections.abc import Iterable, Sequence
from functools import partial

from django.db.models import QuerySet

from evaluation.cases.case import Case
from evaluation.checks.table import ONLY_IN_A_SUITE
from evaluation.common.errors import InvalidInput
from evaluation.common.phrases import listing
from evaluation.experiments.settings import Settings, require_fields, stored_judge
from evaluation.experiments.soundness import require_sound
from providers import APPLICATIONS, without_secrets
from registry.errors import InvalidState
from registry.models import EvaluationCase, ExperimentRow, PromptVersion
from registry.queries.tools import known_tools
from registry.services.validation import find, validate
from registry.services.workflows import ensure_no_prompt


def validate_experiment(row: ExperimentRow) -> None:
    """Refuses faulty settings, and gives the others the form in which they are stored."""
    fields = row.fields_of(Settings)
    faults = Settings.faults(fields)
    settings = Settings.of({key: value for key, value in fields.items() if key not in faults})
    row.model_name, row.model_version = settings.model_name, settings.model_version
    row.endpoint = settings.endpoint
    if row.prompt_version_id is None and row.provider not in APPLICATIONS:
        faults["promptVersionId"] = ["This field is required."]
    validate(row, faults)
    row.run_config = without_secrets(row.run_config)
    row.judge = row.judge and stored_judge(row.judge)
    row.user_model = row.user_model and stored_judge(row.user_model)


def refuse_function(row: ExperimentRow) -> None:
    if row.runs_code or row.function is not None or row.command is not None:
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


def require_prompt_fields(row: ExperimentRow, cases: QuerySet[EvaluationCase]) -> None:
    """Refuses cases whose input lacks a field that the prompt needs."""
    contents = cases.values_list("name", "revision__content").iterator()
    inputs = ((name, content["inputPayload"]) for name, content in contents)
    require_fields(row.prompt_version.prompt, row.provider, inputs, field="promptVersionId")


def require_sound_cases(
    row: ExperimentRow, cases: Iterable[Case], *, whole: bool = False, confirmed: Sequence[str] = ()
) -> None:
    """Holds the cases to `require_sound`, with the workflow's tools and any that are confirmed."""
    require_sound(
        row.experiment,
        cases,
        field="promptVersionId",
        whole=whole,
        known_tools=partial(known_tools, row.workflow),
        other_tools=[*(row.workflow.other_tools or ()), *confirmed],
    )
