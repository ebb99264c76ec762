"""The example that needs no model: recorded answers, scored by the real checks."""

import itertools
import json
from importlib.resources import files
from typing import Any

from django.db import transaction

from evaluation.casefiles import read_cases
from registry.errors import Duplicate
from registry.models import MANUAL, EvaluationBatch, PromptStatus, Workflow
from registry.services.baselines import approve_baseline
from registry.services.batches import create_batch
from registry.services.imports import import_cases
from registry.services.outputs import submit_outputs
from registry.services.workflows import create_prompt_version, create_workflow

FOLDER = files("registry") / "data" / "example"
NAME = "Shipping support (example)"
# The example is known by this key in its batches' runConfig, which never changes. Its name
# would not do: a user may rename it, or have a workflow of that name already.
MARK = "recordedExample"

Pair = tuple[EvaluationBatch, EvaluationBatch]


@transaction.atomic
def load_example() -> Pair:
    """The example's baseline and candidate batches, which are stored the first time."""
    names = itertools.chain([NAME], (f"{NAME} {number}" for number in itertools.count(2)))
    while not (pair := _loaded()):
        recording = json.loads((FOLDER / "recording.json").read_bytes())
        description = (
            "Answers customers' questions about their orders. The shop is made up and the cases "
            f"are model-labelled. The answers were recorded from {recording['v1']['modelName']} "
            "on Ollama and scored when the example was loaded; no model was called here."
        )
        try:
            workflow = create_workflow(name=next(names), description=description)
        except Duplicate:
            continue  # the name is a user's, or another process has just loaded the example
        return _fill(workflow, recording)
    return pair


def _loaded() -> Pair | None:
    originals = EvaluationBatch.objects.filter(provider=MANUAL, parent=None).order_by("pk")
    found: dict[int, list[EvaluationBatch]] = {}
    for batch in originals.filter(run_config__icontains=MARK):
        pair = found.setdefault(batch.workflow_id, [])
        pair.append(batch)
        if [(each.run_config or {}).get(MARK) for each in pair] == ["v1", "v2"]:
            return pair[0], pair[1]
    return None


def _fill(workflow: Workflow, recording: dict[str, Any]) -> Pair:
    import yaml

    entries = read_cases((FOLDER / "cases.yaml").read_bytes(), filename="cases.yaml")
    import_cases(workflow=workflow, entries=entries)
    first, second = yaml.safe_load((FOLDER / "prompts.yaml").read_bytes())
    baseline = _replay(workflow, first, recording, PromptStatus.ACTIVE)
    approve_baseline(batch=baseline, name="production", author=None, note="Part of the example.")
    # A batch is held to the baselines of the moment when it ends.
    return baseline, _replay(workflow, second, recording, PromptStatus.DRAFT)


def _replay(
    workflow: Workflow, prompt: dict[str, str], recording: dict[str, Any], status: PromptStatus
) -> EvaluationBatch:
    recorded = recording[prompt["version"]]
    version = create_prompt_version(
        workflow=workflow,
        version=prompt["version"],
        prompt_text=prompt["promptText"],
        change_notes=prompt["changeNotes"],
        status=status,
    )
    batch = create_batch(
        workflow=workflow,
        prompt_version_id=version.pk,
        provider=MANUAL,
        model_name=f"{recorded['modelName']} (recorded)",
        model_version=recorded["modelVersion"],
        temperature=recorded["temperature"],
        run_config={**recorded["runConfig"], MARK: prompt["version"]},
    )
    return submit_outputs(batch=batch, outputs=recorded["outputs"])
