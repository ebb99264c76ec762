"""Bytes to text, for files saved by any editor or spreadsheet."""

import codecs
import re

from evaluation.casefiles.problems import refusal

# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
_BINARY_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"%PDF-")

# Nearly any bytes decode as Windows-1252, so look for what Western text never holds: UTF-8
# sequences (a file of mixed encodings), or whole words of high bytes (another script).
_NOT_WESTERN = re.compile(
    rb"[\xc2\xc3][\x80-\xbf]|\xe2\x80[\x80-\xbf]|[\xc0-\xff]{4}|[\x80-\xff]{6}"
)


def decode_text(data: bytes, *, filename: str) -> str:
    """Decode UTF-8, UTF-16, UTF-32 or Windows-1252, with every line end as a line feed."""
    if data.startswith(_BINARY_SIGNATURES):
        raise refusal(
            filename,
            "This is not a text file. If it is a workbook, save it as .xlsx; "
            "if it is an archive, unpack it.",
        )
    data, encoding = _detect(data)
    try:
        text = data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        western = None if encoding else _as_western(data)
        if western is None:
            before = data[: error.start].decode(encoding or "utf-8", "replace")
            raise refusal(
                filename,
                "The text is damaged, or its encoding is not UTF-8, UTF-16 or Windows-1252. "
                "Save the file as UTF-8.",
                unify_line_ends(before).count("\n") + 1,
            ) from None
        text = western
    return unify_line_ends(text.lstrip("\ufeff"))


def unify_line_ends(text: str) -> str:
    """Git and Windows change line ends freely; that must not change a case."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _detect(data: bytes) -> tuple[bytes, str | None]:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return data[len(mark) :], encoding
    # Files begin mostly in ASCII, which unmarked UTF-16 pads with a zero byte on one side.
    head = data[:32]
    for zeros, encoding in ((head[1::2], "utf-16-le"), (head[::2], "utf-16-be")):
        if zeros.count(0) * 2 > len(zeros):
            return data, encoding
    return data, None


def _as_western(data: bytes) -> str | None:
    if _NOT_WESTERN.search(data):
        return None
    try:
        return data.decode("cp1252")
    except UnicodeDecodeError:
        return None
