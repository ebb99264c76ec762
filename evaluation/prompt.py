"""The controlled prompt. Changing the frame changes answers, so it needs a new ruleset version."""

import json
from typing import Any

# The format comes last, where small models heed it best. The frame names no field or value,
# since a small model would copy it into its answer.
_FRAME = """\
Instructions:
{instructions}

Input:
{input}

Follow the instructions using only facts from the input. If the input lacks what you need, \
say so in your answer instead of guessing.
Answer with one JSON object and nothing else."""


def render_prompt(prompt_text: str, input_payload: dict[str, Any]) -> str:
    """Takes no case, so that expectations cannot reach the model."""
    return _FRAME.format(
        instructions=prompt_text, input=json.dumps(input_payload, indent=2, ensure_ascii=False)
    )
