"""Images and PDFs: how a case names one, and how its bytes are kept out of what is recorded.

A case holds a reference, such as `invoices/17.png@sha256:…`. The bytes are read when a request is
written, so they take memory only while a call is in flight.
"""

import base64
import binascii
import hashlib
import re
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from msgspec import Struct

PDF = "application/pdf"


class Kind(NamedTuple):
    label: str
    endings: tuple[str, ...]
    start: re.Pattern[bytes]
    """What a file of this kind begins with."""


KINDS = {
    "image/png": Kind("PNG", ("png",), re.compile(rb"\x89PNG\r\n\x1a\n")),
    "image/jpeg": Kind("JPEG", ("jpg", "jpeg", "jfif"), re.compile(rb"\xff\xd8\xff")),
    "image/webp": Kind("WebP", ("webp",), re.compile(rb"(?s)RIFF....WEBP")),
    "image/gif": Kind("GIF", ("gif",), re.compile(rb"GIF8[79]a")),
    PDF: Kind("PDF", ("pdf",), re.compile(rb"(?:\xef\xbb\xbf)?\s{0,100}%PDF-")),
}
_BY_ENDING = {ending: type_ for type_, kind in KINDS.items() for ending in kind.endings}
_REFERENCE = re.compile(r"(?s)(.+)@sha256:([0-9a-f]{64})")

# Base64 is a file if a data URL says so, or if it starts as one of these kinds does.
_ENCODED_STARTS = ("iVBORw0KGgo", "/9j/", "UklGR", "R0lGOD", "JVBERi")
_DIGIT = "[A-Za-z0-9+/]"
_ENCODED = re.compile(
    rf"(?:(?<=;base64,)|(?<!{_DIGIT})(?={'|'.join(_ENCODED_STARTS)}))"
    rf"{_DIGIT}{{20,}}+(?:(?<={_DIGIT}{{60}})\r?\n{_DIGIT}++)*+={{0,2}}"
)


class AttachmentError(ValueError):
    """A file cannot be used. The message names it, and says what to do."""


class Files(Protocol):
    """Where the bytes of attachments are. Any thread may ask."""

    def read(self, attachment: "Attachment") -> bytes:
        """Gives exactly the bytes that have its digest, or raises AttachmentError."""

    def size(self, attachment: "Attachment") -> int: ...


class Attachment(Struct, frozen=True):
    """An image or a PDF in a message."""

    name: str
    """It is for people. No model or application is told it, so it is no part of the case."""
    digest: str
    """The SHA-256 of its bytes. It is empty until the file has been read."""
    files: Files | None = None
    options: Mapping[str, Any] = {}
    """What the author of a message wrote beside it, such as `detail` or `filename`."""

    @classmethod
    def of(
        cls, reference: str, files: Files | None = None, options: Mapping[str, Any] | None = None
    ) -> "Attachment":
        found = _REFERENCE.fullmatch(reference)
        name, digest = found.groups() if found else (reference, "")
        return cls(name, digest, files, options or {})

    @property
    def reference(self) -> str:
        return f"{self.name}@sha256:{self.digest}"

    @property
    def media_type(self) -> str:
        """It follows from the name, which is held against the content when a file is taken in."""
        return _BY_ENDING.get(self.name.rpartition(".")[2].lower(), "")

    @property
    def is_pdf(self) -> bool:
        return self.media_type == PDF

    @property
    def neutral_name(self) -> str:
        return neutral_name(self.digest, self.media_type)

    @property
    def size(self) -> int:
        return self.files.size(self) if self.files else 0

    def read(self) -> bytes:
        if self.files is None:
            raise AttachmentError(f"The bytes of {self.name!r:.200} are not at hand.")
        return self.files.read(self)

    def encoded(self) -> str:
        return base64.b64encode(self.read()).decode()

    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{self.encoded()}"


def media_type_of(content: bytes) -> str | None:
    return next((type_ for type_, kind in KINDS.items() if kind.start.match(content)), None)


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def neutral_name(digest: str, media_type: str) -> str:
    """A name that follows from the bytes. The file's own may change, or give the answer away."""
    return f"{digest[:16]}.{KINDS[media_type].endings[0]}" if media_type else digest[:16]


def without_files(value: Any) -> Any:
    """Gives a request with a digest in place of each file, wherever its dialect puts one."""
    if isinstance(value, dict):
        return {key: without_files(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(without_files, value))
    if isinstance(value, str) and any(each in value for each in (";base64,", *_ENCODED_STARTS)):
        return _ENCODED.sub(_mark, value)
    return value


def _mark(encoded: re.Match[str]) -> str:
    try:
        content = base64.b64decode("".join(encoded[0].split()), validate=True)
    except binascii.Error:
        content = encoded[0].encode()
    return f"[sha256:{digest_of(content)}]"
