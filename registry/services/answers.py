"""The one place where an answer is written."""

from collections.abc import Mapping, Sequence
from typing import Any

from registry.models import Answer
from registry.services.texts import create_sharing_texts


def save_answers(answers: Sequence[tuple[Answer, Mapping[str, Any] | None]]) -> list[Answer]:
    """Saves new rows, each given with the input that its rendered prompt was made from."""
    return create_sharing_texts(Answer, "rendered_prompt", answers)
