"""The fields that runs and batches share."""

from collections.abc import Iterable, Mapping
from typing import Any

from evaluation.experiments.validation import Settings
from providers import APPLICATIONS
from registry.api.fields import CamelModelSerializer, Integer
from registry.models.experiments import ExperimentRow

EXPERIMENT_FIELDS = (
    "id",
    "workflow_id",
    "prompt_version_id",
    *ExperimentRow.columns_of(Settings),
    "status",
)
TIMES = ("started_at", "completed_at", "created_at", "updated_at")
EXAMPLE_SETTINGS = {
    "promptVersionId": 1,
    "provider": "OLLAMA",
    "modelName": "qwen3:4b",
}


class ExperimentSerializer(CamelModelSerializer):
    spec = Settings

    workflow_id = Integer(read_only=True)
    prompt_version_id = Integer(help_text="The provider HTTP needs none, and no modelName.")

    def waived(self, data: Mapping[str, Any]) -> Iterable[str]:
        return ("promptVersionId", "modelName") if data.get("provider") in APPLICATIONS else ()

    def to_representation(self, instance: Any) -> dict[str, Any]:
        return super().to_representation(instance) | {"modelVersion": instance.known_model_version}
