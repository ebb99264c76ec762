"""The judgements of pairs, as an answer's line holds them."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec

from evaluation.checks.judge import Judgement
from evaluation.common.errors import InvalidInput
from evaluation.common.text import clean_text
from evaluation.scoring.answer import DAMAGED, Count

_Key = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{15}[AB]\Z")]


class _Stored(msgspec.Struct, rename="camel", omit_defaults=True):
    winner: Literal["A", "B", "tie"] | None = None
    reason: str | None = None
    error: str | None = None
    model_version: str | None = None
    input_tokens: Count | None = None
    cached_input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    hour_cache_write_tokens: Count | None = None
    vendor: str | None = None
    model: str | None = None


def stored_judgements(judgements: Mapping[str, Judgement]) -> dict[str, Any] | None:
    if not judgements:
        return None
    stored = msgspec.convert(dict(judgements), dict[str, _Stored], from_attributes=True)
    fields: dict[str, Any] = msgspec.to_builtins(stored, order="deterministic")
    return fields


def read_judgements(fields: Mapping[str, Any] | None) -> dict[str, Judgement]:
    """Raises InvalidInput for what `stored_judgements` cannot have given."""
    if not fields:
        return {}
    try:
        stored = msgspec.convert(fields, dict[_Key, _Stored])
    except ValueError:
        raise InvalidInput({"pairJudgements": [DAMAGED]}) from None
    return {key: _judgement(each) for key, each in stored.items()}


def _judgement(stored: _Stored) -> Judgement:
    fields: dict[str, Any] = msgspec.structs.asdict(stored)
    fields |= {name: clean_text(text) for name, text in fields.items() if isinstance(text, str)}
    return Judgement(None, **fields)
