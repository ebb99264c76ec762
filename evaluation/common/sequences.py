"""Long sequences, in pieces or on disk, so that memory does not grow with a suite."""

import itertools
import marshal
import tempfile
import threading
import weakref
from array import array
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")
MEMORY_BYTES = 8 * 2**20


def chunks(items: Iterable[T], size: int = 500) -> Iterator[list[T]]:
    iterator = iter(items)
    while chunk := list(itertools.islice(iterator, size)):
        yield chunk


class Spool:
    """Holds JSON values, bytes and tuples of them. Each read gives a new copy."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._offsets = array("Q", [0])
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._offsets) - 1

    @property
    def size(self) -> int:
        """How many bytes its values take."""
        return self._offsets[-1]

    def append(self, value: Any) -> int:
        """Returns the value's index."""
        data = marshal.dumps(value)
        with self._lock:
            self._file.seek(self._offsets[-1])
            self._file.write(data)
            self._offsets.append(self._offsets[-1] + len(data))
            return len(self) - 1

    def __getitem__(self, index: int) -> Any:
        index = range(len(self))[index]
        with self._lock:
            self._file.seek(self._offsets[index])
            data = self._file.read(self._offsets[index + 1] - self._offsets[index])
        return marshal.loads(data)
