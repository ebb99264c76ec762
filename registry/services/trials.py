"""Trying a case that is not saved yet. Nothing is stored but its attachments."""

from collections.abc import Mapping, Sequence
from typing import Any

from evaluation.cases.case import FIELDS, Case
from evaluation.common.errors import InvalidInput
from evaluation.engine.run import Run
from evaluation.experiments.prompt import OutputFormat, PromptMode
from evaluation.experiments.settings import require_fields
from evaluation.scoring import answer as scoring
from providers import APPLICATIONS
from registry.models import MANUAL, Answer, EvaluationRun, PromptVersion, Result, Workflow
from registry.models.attachments import StoredFiles
from registry.services.attachments import taken_in
from registry.services.cases import draft_revision
from registry.services.experiments import (
    refuse_function,
    refuse_python_checks,
    require_sound_cases,
    validate_experiment,
)
from registry.services.results import draft_result
from registry.services.runs import score_unsaved


def try_case(
    *,
    workflow: Workflow,
    fields: Mapping[str, Any],
    prompt_version: PromptVersion | None,
    raw_output: str | None = None,
    confirmed_tools: Sequence[str] = (),
    **experiment: Any,
) -> Result:
    """Scores `raw_output`, or else the model's answer. That model fills any unnamed role too."""
    case = Case.from_fields(
        {key: fields[key] for key in FIELDS if key in fields}, may_name_code=True
    )
    case = taken_in(case).reading(StoredFiles())
    if case.needs_code:
        refuse_python_checks([case.name])
    run = EvaluationRun(workflow=workflow, revision=draft_revision(case), **experiment)
    refuse_function(run)
    own = None
    if run.model_name and run.provider not in APPLICATIONS:
        own = {"provider": run.provider, "modelName": run.model_name, "endpoint": run.endpoint}
    run.judge = (run.judge or own) if case.needs_judge else None
    run.user_model = (run.user_model or own) if case.user else None
    if case.needs_judge and not run.judge:
        raise InvalidInput({"modelName": ["Name a model, to decide the judge check."]})
    if raw_output is not None:
        run.provider, run.model_name, run.endpoint, run.run_config = MANUAL, "pasted", None, None
    elif prompt_version is None and case.is_prompted and run.provider not in APPLICATIONS:
        raise InvalidInput({"promptVersionId": ["Write a prompt first, or paste an answer."]})
    # The id only tells the validation that there is a prompt.
    run.prompt_version = prompt_version or PromptVersion(
        pk=0, prompt_mode=PromptMode.NONE, output_format=OutputFormat.TEXT
    )
    validate_experiment(run)
    if raw_output is None:
        inputs = [(case.name, case.input_payload)]
        require_fields(run.prompt_version.prompt, run.provider, inputs, field="promptVersionId")
        require_sound_cases(run, [case], confirmed=confirmed_tools)
    pasted = None if raw_output is None else scoring.Answer.pasted(raw_output, case.messages)
    tried, score = score_unsaved(run.experiment, Run(None, case, answer=pasted))
    assert tried.answer is not None
    result = draft_result(run, score)
    result.answer = Answer(**tried.answer.as_dict())
    return result
