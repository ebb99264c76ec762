"""Storing images and PDFs, and tying them to the revisions that name them."""

from collections.abc import Collection, Iterable, Sequence
from typing import IO, Any

from django.utils import timezone

from evaluation.cases.attached import GatheredFiles, require_type, size_faults
from evaluation.cases.case import Case
from evaluation.common.errors import InvalidInput
from evaluation.common.sequences import chunks
from evaluation.common.text import clip
from providers import Attachment, AttachmentError
from providers.attachments import digest_of, media_type_of
from registry.models import CaseRevision, StoredFile


def upload(*, name: str, stream: IO[bytes]) -> Attachment:
    """Stores a file for a case to name, or raises InvalidInput."""
    try:
        file = GatheredFiles().upload(name, stream)
    except AttachmentError as error:
        raise InvalidInput({"file": [str(error)]}) from None
    store_files([file])
    return file


def gathered(uploads: Iterable[Any]) -> GatheredFiles:
    """The files that were sent with a case file. Only those that it names are stored."""
    files = GatheredFiles()
    try:
        for each in uploads:
            files.upload(each.name, each)
    except AttachmentError as error:
        raise InvalidInput({"attachments": [str(error)]}) from None
    return files


def taken_in(case: Case) -> Case:
    """Stores the case's data URLs, and gives it references in their place."""
    case = (files := GatheredFiles()).take_in(case)
    store_files(files.named.values())
    return case


def missing(digests: Collection[str]) -> list[str]:
    """Lists those that are not stored, and keeps a prune off the others for a while."""
    found = set[str]()
    for chunk in chunks(digests):
        stored = StoredFile.objects.filter(digest__in=chunk)
        # Only these are at risk, and SQLite writes the whole row again.
        stored.filter(revisions=None).update(sent_at=timezone.now())
        found.update(stored.values_list("digest", flat=True))
    return [digest for digest in digests if digest not in found]


def store_files(files: Iterable[Attachment]) -> None:
    by_digest = {file.digest: file for file in files}
    try:
        for digest in missing(by_digest):
            store_content(by_digest[digest].read())
    except AttachmentError as error:
        raise InvalidInput({"attachments": [str(error)]}) from None


def store_content(content: bytes) -> None:
    if media_type := media_type_of(content):
        fields = {"digest": digest_of(content), "media_type": media_type, "size": len(content)}
        StoredFile.objects.bulk_create(
            [StoredFile(**fields, content=content)], ignore_conflicts=True
        )


def link_files(revisions: Sequence[CaseRevision]) -> None:
    """Ties new revisions to their files, or raises InvalidInput for one that is not stored."""
    having = (each for each in revisions if each.content.keys() & {"attachments", "messages"})
    link = CaseRevision.files.through
    for chunk in chunks((each, files) for each in having if (files := each.definition.attached)):
        stored = _described({file.digest for _, files in chunk for file in files})
        for revision, files in chunk:
            _require_stored(revision.name, files, stored)
        pairs = {(each.pk, stored[file.digest].pk) for each, files in chunk for file in files}
        link.objects.bulk_create(link(caserevision_id=a, storedfile_id=b) for a, b in sorted(pairs))


def _described(digests: Collection[str]) -> dict[str, StoredFile]:
    return StoredFile.objects.defer("content").in_bulk(digests, field_name="digest")


def _require_stored(name: str, files: Sequence[Attachment], stored: dict[str, StoredFile]) -> None:
    try:
        for file in files:
            if file.digest not in stored:
                fault = f"The registry does not have '{clip(file.name, 200)}'. Upload the file."
                raise AttachmentError(fault)
            require_type(file, stored[file.digest].media_type)
    except AttachmentError as error:
        raise InvalidInput({"attachments": [f"Case '{name}': {error}"]}) from None
    if faults := size_faults(stored[file.digest].size for file in files):
        raise InvalidInput(faults)
