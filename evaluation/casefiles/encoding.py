"""Bytes to text, for files saved by any editor or spreadsheet."""

import codecs
import io
import logging
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from evaluation.casefiles.problems import refusal
from evaluation.common.text import printable

logger = logging.getLogger(__name__)

# chardet copies what it examines, so a larger file is judged by this much of its start.
DETECTED_BYTES = 32 * 2**20
# Russian and East Asian text can look like UTF-8 by chance. chardet is at least this sure of the
# code page of such text, and about half as sure at most when it is given damaged UTF-8.
SURE = 0.04

_UTF_FORMS = [f"utf-{bits}{order}" for bits in (16, 32) for order in ("", "-le", "-be")]
_CODE_PAGES = {
    "cp1252": "Windows-1252",
    "cp1251": "Windows-1251",
    "cp932": "Shift_JIS",
    "gb18030": "GB18030",
    "cp949": "Windows-949",
}


class TextFile:
    """A file's text, with every line end as a line feed.

    `encoding` names the code page that it is read in, and is None for Unicode.
    """

    def __init__(self, source: IO[bytes] | bytes, filename: str) -> None:
        """An open file must be seekable, and is closed when this object is dropped."""
        self.filename = filename
        self._stream = io.BytesIO(source) if isinstance(source, bytes) else source
        self.size = self._stream.seek(0, io.SEEK_END)
        codec = _codec(self._stream)
        self._text = io.TextIOWrapper(self._stream, codec)
        self.encoding = _CODE_PAGES.get(codec)
        if self.encoding:
            logger.warning("%s", encoding_notice(filename, self.encoding))

    def read(self) -> str:
        self._stream.seek(0)
        data = self._stream.read()
        try:
            return unify_line_ends(data.decode(self._text.encoding).lstrip("\ufeff"))
        except UnicodeDecodeError as error:
            before = error.object[: error.start].decode(self._text.encoding, "replace")
            raise refusal(
                self.filename,
                "The text is damaged, or this is not a text file. Save it as UTF-8, or a workbook "
                "as .xlsx.",
                unify_line_ends(before).count("\n") + 1,
            ) from None

    def lines(self) -> Iterator[str]:
        """Each line with its line feed. A new call starts again, and ends any earlier one."""
        self._text.seek(0)
        try:
            yield self._text.readline().lstrip("\ufeff")
            yield from iter(self._text.readline, "")
        except UnicodeDecodeError:
            self.read()  # raises the error that names the line
            raise

    def starts_with(self, prefix: str) -> bool:
        """Leading white space does not count."""
        return next(filter(None, map(str.lstrip, self.lines())), "").startswith(prefix)


def _codec(stream: IO[bytes]) -> str:
    """Only a file that is not UTF-8 is left to chardet, which takes 0.1 s to load."""
    stream.seek(0)
    pieces = codecs.iterdecode(iter(lambda: stream.read(2**16), b""), "utf-8")
    with suppress(UnicodeDecodeError):
        if not any("\0" in piece for piece in pieces):  # UTF-16 can be valid UTF-8 too
            return "utf-8"
    import chardet
    from ftfy.chardata import UTF8_DETECTOR_RE

    stream.seek(0)
    sample = stream.read(DETECTED_BYTES + 1)
    if b"\0" not in sample:  # lines of English would outvote the few that show the code page
        sample = b"".join(line for line in io.BytesIO(sample) if not line.isascii())
    guess = chardet.detect(
        sample,
        max_bytes=DETECTED_BYTES,
        include_encodings=["ascii", "utf-8", "utf-8-sig", *_UTF_FORMS, *_CODE_PAGES],
        no_match_encoding="utf-8",
        compat_names=False,
    )
    codec = guess["encoding"]
    # UTF-8 with one bad byte is valid in most code pages, where "é" reads as "Ã©". Such a file is
    # read as UTF-8, like a binary one, which refuses it and names the line.
    in_doubt = codec == "cp1252" or (codec in _CODE_PAGES and guess["confidence"] < SURE)
    if in_doubt and UTF8_DETECTOR_RE.search(sample.decode("sloppy-windows-1252")):
        return "utf-8"
    return "utf-8" if codec in (None, "ascii") else str(codec)


def decode_text(data: bytes, *, filename: str) -> str:
    return TextFile(data, filename).read()


def encoding_notice(filename: str, encoding: str) -> str:
    """A code page is a guess, so the user must hear of it."""
    return (
        f"The file {printable(filename)} is not UTF-8, and was read as {encoding}. "
        "If that is wrong, save it as UTF-8."
    )


def unify_line_ends(text: str) -> str:
    """Git and Windows change line ends freely; that must not change a case."""
    return text.replace("\r\n", "\n").replace("\r", "\n")
