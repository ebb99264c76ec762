"""What a model or an application gave for one request."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Answer:
    """Has either a `raw_output` or the `error` that says why there is none."""

    raw_output: str | None = None
    error: str | None = None
    cut_off: bool = False
    refused: bool = False
    latency_ms: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_input_tokens: int | None = None
    model_version: str | None = None
    """Of the weights that gave it, if the server tells."""
    before_redaction: dict[str, bool] | None = None
    """When `raw_output` had a secret taken out: whether each check held with it, by its key."""
    transcript: list[dict[str, Any]] | None = None
    """Its tool calls, in the form that `scoring.transcript` describes."""

    def as_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ANSWER_FIELDS}


ANSWER_FIELDS: tuple[str, ...] = Answer.__slots__
