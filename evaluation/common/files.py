"""Writing files whole, or line by line, with errors that name the file."""

import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path


def replace_files(contents: Mapping[Path, bytes | Iterable[bytes]]) -> None:
    """Every draft is on disk before any file is replaced, in the order given."""
    drafts = {path: path.with_name(f".{uuid.uuid4().hex}.tmp") for path in contents}
    try:
        for path, draft in drafts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("xb") as stream:
                content = contents[path]
                stream.writelines([content] if isinstance(content, bytes) else content)
                stream.flush()
                os.fsync(stream.fileno())
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        for draft in drafts.values():
            if draft.exists():
                draft.unlink()


def read_lines(path: Path) -> Iterator[bytes]:
    with path.open("rb") as stream:
        yield from stream


class Appender:
    """Hands each addition to the system at once, so that a killed process loses none."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._stream = path.open("ab", buffering=0)

    def append(self, data: bytes) -> None:
        try:
            while data:
                data = data[self._stream.write(data) :]
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.path)) from None

    def sync(self) -> None:
        os.fsync(self._stream.fileno())

    def close(self) -> None:
        self._stream.close()
