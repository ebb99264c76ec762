"""The one place where an answer is written."""

from collections.abc import Mapping, Sequence
from typing import Any

from registry.models import Answer


def save_answers(answers: Sequence[tuple[Answer, Mapping[str, Any] | None]]) -> list[Answer]:
    """Saves new rows, each given with the input that its rendered prompt was made from."""
    return Answer.objects.bulk_create([answer for answer, _ in answers])
