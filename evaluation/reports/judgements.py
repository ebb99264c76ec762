"""The judgements that no check's result holds: those of pairs, and those of a run still going."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from evaluation.checks.judge import Judgement
from evaluation.common.errors import InvalidInput
from evaluation.common.files import read_lines
from evaluation.common.sequences import Spool
from evaluation.common.text import clean_text
from evaluation.scoring.answer import DAMAGED, Count

_Key = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{15}[0-9a-fAB]\Z")]


class _Stored(msgspec.Struct, rename="camel", omit_defaults=True):
    holds: bool | None = None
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
        raise InvalidInput({"otherJudgements": [DAMAGED]}) from None
    return {key: _judgement(each) for key, each in stored.items()}


def _judgement(stored: _Stored) -> Judgement:
    fields: dict[str, Any] = msgspec.structs.asdict(stored)
    fields |= {name: clean_text(text) for name, text in fields.items() if isinstance(text, str)}
    return Judgement(**fields)


class Arrival(msgspec.Struct, rename="camel"):
    """A line of the file that takes each judgement as it arrives, until the report is written."""

    case_name: str
    repeat: int
    judge_version: str
    judgements: dict[str, Any] | None

    @property
    def line(self) -> bytes:
        return msgspec.json.encode(self) + b"\n"


def arrivals_path(report_path: Path) -> Path:
    return report_path.with_name(f"{report_path.stem}.judgements.jsonl")


class Arrivals:
    """What the judge said during a run that was killed. It is kept on disk if there is much."""

    def __init__(self, report_path: Path) -> None:
        self._spool, self._places = Spool(), defaultdict[str, list[int]](list)
        path = arrivals_path(report_path)
        for line in read_lines(path) if path.exists() else ():
            with suppress(ValueError):  # the last line may be cut short
                arrival = msgspec.json.decode(line, type=Arrival)
                place = self._spool.append(msgspec.to_builtins(arrival))
                self._places[arrival.case_name].append(place)

    def of(self, case_name: str, repeat: int | None) -> Iterator[Arrival]:
        every = (
            msgspec.convert(self._spool[at], Arrival) for at in self._places.get(case_name, ())
        )
        return (each for each in every if each.repeat == repeat)
