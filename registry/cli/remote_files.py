"""The images and PDFs that a push sends and a pull fetches."""

import json
import os
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path, PurePosixPath, PureWindowsPath
from urllib.parse import urlencode

from evaluation.casefiles import CaseEntry
from evaluation.cases.attached import files_around
from evaluation.cases.case import Case
from evaluation.common.errors import InvalidInput
from evaluation.common.files import replace_files
from evaluation.common.sequences import chunks
from providers import Attachment, AttachmentError
from providers.attachments import digest_of, media_type_of
from registry.cli.remote import Remote, RemoteError

PATH = "/api/attachments"
FOLDER = "attachments"
"""Takes a pulled file that cannot have its own path."""


def send_files(remote: Remote, files: Collection[Attachment]) -> None:
    """Uploads those that the registry lacks, one at a time."""
    for chunk in chunks(files, 5000):
        asked = json.dumps({"digests": [file.digest for file in chunk]}).encode()
        missing = set(remote.json(f"{PATH}/missing", asked)["missing"])
        for file in (file for file in chunk if file.digest in missing):
            try:
                content = file.read()
            except AttachmentError as error:
                raise RemoteError(str(error)) from None
            query = urlencode({"name": file.neutral_name})
            remote.json(f"{PATH}?{query}", content, {"Content-Type": file.media_type})


class Pulled:
    """Gives each file of some cases a path from their case file, and fetches those not there.

    The registry chose the names, so a file is written only under the case file's folder, and never
    over another.
    """

    def __init__(self, remote: Remote, case_file: Path, ours: Iterable[CaseEntry]) -> None:
        self._remote, self._folder = remote, case_file.parent
        self._local = files_around(case_file, needs_bytes=True)
        self._ours = {file.digest: file for entry in ours for file in entry.case.attached}
        self.lacking: dict[str, Attachment] = {}
        """The files to write, by their paths."""

    def with_paths(self, entry: CaseEntry) -> CaseEntry:
        case = entry.case.with_each_file(lambda each, _: self._path(Attachment.of(each)))
        return replace(entry, case=case)

    def fetch(self) -> None:
        for name, file in self.lacking.items():
            replace_files({self._folder / name: self._content(file)})

    def _path(self, file: Attachment) -> str:
        own = self._ours.get(file.digest, file)
        names = [file.name, own.name, f"{FOLDER}/{file.neutral_name}"]
        if there := next((name for name in names if self._holds(name, file)), None):
            return there
        for name in filter(self._is_free, names):
            if self.lacking.setdefault(name, file).digest == file.digest:
                return name
        raise RemoteError(f"{self._folder / names[-1]} is in the way. Move it, and pull again.")

    def _holds(self, name: str, file: Attachment) -> bool:
        case = Case(name="", attachments=[Attachment(name, file.digest).reference])
        try:
            return bool(self._local.take_in(case, self._folder))
        except InvalidInput:
            return False

    def _is_free(self, name: str) -> bool:
        path, parts = self._folder / name, PurePosixPath(name).parts
        is_plain = not (PureWindowsPath(name).anchor or {"\\", ":"} & {*name})
        is_inside = path.resolve().is_relative_to(self._folder.resolve())
        is_visible = not any(part.startswith(".") for part in parts)
        return is_plain and is_inside and is_visible and not os.path.lexists(path)

    def _content(self, file: Attachment) -> bytes:
        own = self._ours.get(file.digest)
        content = own.read() if own and own.size else self._remote.text(f"{PATH}/{file.digest}")
        if (digest_of(content), media_type_of(content)) != (file.digest, file.media_type):
            raise RemoteError(f"The registry sent other bytes for {file.name!r:.200}.")
        return content
