"""Takes in the files that cases name, and has their bytes at hand afterwards.

A case may give a file as a path, as a data URL or as a reference. Each becomes a reference, which
holds the digest of the bytes.
"""

import base64
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO, NamedTuple

from evaluation.cases.case import Case
from evaluation.common.errors import InvalidInput
from evaluation.common.sequences import Spool
from evaluation.common.text import clean_text, clip
from providers import Attachment, AttachmentError
from providers.attachments import KINDS, digest_of, media_type_of, neutral_name

MAX_FILE_MB, MAX_CASE_MB = 20, 50
MAX_FILE_NAME = 500

_DATA_URL = re.compile(r"(?is)data:([^,;]*+)(?:;[^,;]++)*?;base64,(.*)")
_ADDRESS = re.compile(r"(?i)[a-z][a-z0-9+.-]+://")
_LFS_POINTER = b"version https://git-lfs"
_TOO_LARGE = f"is over the limit of {MAX_FILE_MB} MB. Make it smaller."


class _Place(NamedTuple):
    size: int
    at: str | int
    """A path, or else an index into the spool."""


class GatheredFiles:
    """Paths are read only inside `root`. Without one, as on the server, they can name uploads."""

    def __init__(self, root: Path | None = None, *, needs_bytes: bool = False) -> None:
        """Unless it `needs_bytes`, a reference to a file that is not here is left to a registry."""
        self._root, self._needs_bytes = root and Path(os.path.realpath(root)), needs_bytes
        self._places: dict[str, _Place] = {}
        self._spool = Spool()
        self._uploads: dict[str, str] = {}
        self._paths_of_uploads: dict[str, str] = {}
        self.named: dict[str, Attachment] = {}
        """The files that cases name and that are at hand, by their digests."""
        self.paths: dict[Path, None] = {}
        """The paths that were read, in order."""

    def upload(self, name: str, stream: IO[bytes]) -> Attachment:
        """Takes a file that was sent, or raises AttachmentError."""
        file = self._spooled(name, stream.read(MAX_FILE_MB * 2**20 + 1))
        if self._uploads.setdefault(name, file.digest) != file.digest:
            raise _fault(name, "is the name of two files that were sent. Rename one.")
        return file

    def take_in(self, case: Case, folder: Path | None = None) -> Case:
        """Gives the case with references. `folder` is its file's. Raises InvalidInput."""
        faults: dict[str, list[str]] = {}

        def reference(given: str, key: str) -> str:
            try:
                file = self._take(given, folder)
            except AttachmentError as error:
                faults.setdefault(key, []).append(str(error))
                return given
            if file.digest in self._places:
                self.named.setdefault(file.digest, file)
            return file.reference

        if not case.attached:
            return case
        case = case.with_each_file(reference).reading(self)
        if faults := faults or size_faults(each.size for each in case.attached):
            raise InvalidInput(faults)
        return case

    def size(self, attachment: Attachment) -> int:
        return place.size if (place := self._places.get(attachment.digest)) else 0

    def read(self, attachment: Attachment) -> bytes:
        if (place := self._places.get(attachment.digest)) is None:
            raise _fault(attachment.name, "was not sent.")
        if isinstance(place.at, int):
            return bytes(self._spool[place.at])
        content = _read(attachment.name, place.at)
        if digest_of(content) != attachment.digest:
            raise _fault(attachment.name, "has changed since its case was read. Run it again.")
        return content

    def _take(self, given: str, folder: Path | None) -> Attachment:
        if given[:5].lower() == "data:":
            return self._decoded(given)
        named = Attachment.of(given.strip(), self)
        name = named.name.replace("\\", "/")
        if _ADDRESS.match(name):
            raise _fault(name, "is an address, and nothing is fetched. Save the file, and name it.")
        is_here = bool(self._root and folder and os.path.lexists(folder / name))
        if named.digest and not (is_here or self._needs_bytes):
            return _well_named(named)
        file = self._from_disk(name, folder) if self._root and folder else self._uploaded(name)
        if named.digest not in ("", file.digest):
            advice = "To take it as it is now, remove @sha256 and what follows."
            raise _fault(name, f"does not have the digest that is written after it. {advice}")
        return file

    def _from_disk(self, name: str, folder: Path) -> Attachment:
        assert self._root is not None
        if PureWindowsPath(name).anchor:
            raise _fault(name, "is a full path. Write the path from the case file.")
        if not (path := Path(os.path.realpath(folder / name))).is_relative_to(self._root):
            rule = "Keep it in the same git repository or, without one, under the suite's folder."
            raise _fault(name, f"leads out of {self._root}. {rule}")
        content = _read(name, str(path))
        file = self._checked(name, content)
        self._places.setdefault(file.digest, _Place(len(content), str(path)))
        self.paths[folder / name] = None
        return file

    def _uploaded(self, name: str) -> Attachment:
        """A browser sends a file's name without its folders."""
        last = PurePosixPath(name).name
        if last not in self._uploads:
            raise _fault(name, "was not uploaded, and the server reads no path. Upload the file.")
        if (first := self._paths_of_uploads.setdefault(last, name)) != name:
            advice = "Rename one, or use `evalreg import`."
            raise _fault(name, f"cannot be told from '{clip(first, 200)}' in an upload. {advice}")
        return _well_named(Attachment(name, self._uploads[last], self))

    def _decoded(self, url: str) -> Attachment:
        try:
            found = _DATA_URL.fullmatch(url)
            content = base64.b64decode("".join(found[2].split()), validate=True) if found else b""
        except ValueError:
            content = b""
        if not (found and content):
            raise _fault(clip(url, 40), "is no whole data URL. Write data:TYPE;base64,DATA.")
        # People write image/jpeg whatever the bytes are, and here no file could be renamed.
        media_type = _media_type(clip(url, 40), content)
        return self._spooled(neutral_name(digest_of(content), media_type), content)

    def _spooled(self, name: str, content: bytes) -> Attachment:
        file = self._checked(name, content)
        if file.digest not in self._places:
            self._places[file.digest] = _Place(len(content), self._spool.append(content))
        return file

    def _checked(self, name: str, content: bytes) -> Attachment:
        file = Attachment(name, digest_of(content), self)
        require_type(file, _media_type(name, content))
        return _well_named(file)


def repository_of(folder: Path) -> Path | None:
    real = Path(os.path.realpath(folder))
    return next((each for each in (real, *real.parents) if (each / ".git").exists()), None)


def files_around(case_file: Path, *, needs_bytes: bool = False) -> GatheredFiles:
    """For a case file without its suite. Outside a repository, the current folder stands in."""
    folder, here = case_file.parent.resolve(), Path.cwd()
    root = repository_of(folder) or (here if folder.is_relative_to(here) else folder)
    return GatheredFiles(root, needs_bytes=needs_bytes)


def require_type(file: Attachment, media_type: str) -> None:
    """Raises AttachmentError unless the file's name ends as one with that content should."""
    if file.media_type != media_type:
        kind = KINDS[media_type]
        raise _fault(file.name, f"is a {kind.label} file. End its name with .{kind.endings[0]}.")


def size_faults(sizes: Iterable[int]) -> dict[str, list[str]]:
    fault = f"The case's files are over the limit of {MAX_CASE_MB} MB together."
    return {"attachments": [fault]} if sum(sizes) > MAX_CASE_MB * 2**20 else {}


def distinct_files(cases: Iterable[Case]) -> Sequence[Attachment]:
    return [*{file.digest: file for case in cases for file in case.attached}.values()]


def _media_type(name: str, content: bytes) -> str:
    if len(content) > MAX_FILE_MB * 2**20:
        raise _fault(name, _TOO_LARGE)
    if content.startswith(_LFS_POINTER):
        advice = "Run `git lfs pull`, or check it out with `lfs: true`."
        raise _fault(name, f"is a pointer of Git LFS, and not the file itself. {advice}")
    if (media_type := media_type_of(content)) is None:
        *others, last = (kind.label for kind in KINDS.values())
        raise _fault(
            name, f"is not a {', '.join(others)} or {last} file." if content else "is empty."
        )
    return media_type


def _well_named(file: Attachment) -> Attachment:
    if len(file.name) > MAX_FILE_NAME or re.search(r"[\x00-\x1f\ud800-\udfff]", file.name):
        raise _fault(file.name, f"must be one line of at most {MAX_FILE_NAME} characters.")
    return file


def _read(name: str, path: str) -> bytes:
    try:
        if not os.path.isfile(path):  # a pipe would never end
            raise _fault(name, "is not a file that exists. Paths are from the case file.")
        if os.path.getsize(path) > MAX_FILE_MB * 2**20:
            raise _fault(name, _TOO_LARGE)
        return Path(path).read_bytes()
    except OSError as error:
        raise _fault(name, f"cannot be read: {error.strerror}.") from None


def _fault(name: str, what: str) -> AttachmentError:
    return AttachmentError(clean_text(f"'{clip(name, 200)}' {what}"))
