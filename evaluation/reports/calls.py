"""The calls file beside a report: one line for each piece of the calls that its answers name.

A piece's name is its digest, so no line can be mistaken for another answer's. A line that was
edited or half written, or is a merge's marker, is passed over, and its answer then has no calls.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from evaluation.calls.pieces import Pieces, pack, references, unpack
from evaluation.common.digests import short_digest
from evaluation.common.jsontext import dumps
from evaluation.common.sequences import Spool
from providers import ModelCall


def calls_path(report_path: Path) -> Path:
    return report_path.with_name(f"{report_path.stem}.calls.jsonl")


class CallStore(Mapping[str, Any]):
    """Pieces by their names. They are kept on disk when they are many."""

    def __init__(self, *report_paths: Path) -> None:
        self._spool = Spool()
        self._places: dict[str, int] = {}
        for path in filter(Path.exists, map(calls_path, report_paths)):
            with path.open("rb") as stream:
                self._read(stream)

    def __getitem__(self, name: str) -> Any:
        return self._spool[self._places[name]]

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def add(self, calls: Sequence[ModelCall]) -> list[str]:
        """Returns the calls' names."""
        names, pieces = pack(calls)
        self._keep(pieces)
        return names

    def calls(self, names: Sequence[str]) -> tuple[ModelCall, ...]:
        """Gives all of an answer's calls, or none if any part of them is lost."""
        with suppress(KeyError, TypeError, ValueError):
            return unpack(names, self)
        return ()

    def lines(self, names: Iterable[str]) -> Iterator[bytes]:
        """The file for these calls. What they share comes first, so that it moves only once."""
        calls = dict.fromkeys(name for name in names if name in self._places)
        shared = {each for name in calls for each in references(self[name])} & self._places.keys()
        return (piece_line(name, self[name]) for name in (*sorted(shared), *calls))

    def _read(self, lines: Iterable[bytes]) -> None:
        for line in lines:
            with suppress(ValueError, LookupError, TypeError, RecursionError):
                piece = json.loads(line)
                if piece["name"] == short_digest(piece["value"]):
                    self._keep({piece["name"]: piece["value"]})

    def _keep(self, pieces: Pieces) -> None:
        for name, value in pieces.items():
            if name not in self._places:
                self._places[name] = self._spool.append(value)


def piece_line(name: str, value: Any) -> bytes:
    return f"{dumps({'name': name, 'value': value})}\n".encode(errors="backslashreplace")
