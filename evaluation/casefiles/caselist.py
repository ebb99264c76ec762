"""The cases of one file, kept on disk when they are many."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import overload

from evaluation.cases.case import Case
from evaluation.common.spool import Spool


@dataclass(frozen=True)
class CaseEntry:
    """A case with what the registry keeps beside it. None means that the file did not say."""

    case: Case
    task_type: str | None = None
    enabled: bool | None = None
    case_id: str | None = None
    """What to export as `evalregId`. Those that were read are in `CaseList.case_ids`."""


class CaseList(Sequence[CaseEntry]):
    """Each read builds a new entry, so a caller holds only the entries that it keeps."""

    def __init__(self) -> None:
        self.encoding: str | None = None
        """The code page that the file was read in, or None for Unicode."""
        self.columns: set[tuple[str, str | None]] = set()
        """What the file has columns for, blank or not: each a field, and a key in it or None."""
        self.case_ids: dict[str, str] = {}
        """The `evalregId` of each case that has one, by the case's name."""
        self.names: list[str] = []
        self._spool = Spool()

    def append(self, entry: CaseEntry) -> None:
        self._spool.append((entry.case.as_fields(), entry.task_type, entry.enabled))
        self.names.append(entry.case.name)

    def rename(self, index: int, name: str) -> None:
        self.names[index] = name

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[CaseEntry]:
        return map(self._entry, range(len(self)))

    @overload
    def __getitem__(self, index: int) -> CaseEntry: ...

    @overload
    def __getitem__(self, index: slice) -> list[CaseEntry]: ...

    def __getitem__(self, index: int | slice) -> CaseEntry | list[CaseEntry]:
        if isinstance(index, slice):
            return [self._entry(position) for position in range(len(self))[index]]
        return self._entry(index)

    def _entry(self, index: int) -> CaseEntry:
        fields, task_type, enabled = self._spool[index]
        return CaseEntry(Case.stored(self.names[index], fields), task_type, enabled)
