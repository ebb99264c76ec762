"""Limits on input, so that a small or empty file cannot cause a great deal of work."""

import gzip
import zlib
from collections.abc import Iterator
from typing import IO

MAX_LINES = 5_000_000
MAX_LINE_MB = 32
MAX_RATIO = 200
"""Beyond `ANY_RATIO_MB`, gzip may unpack to this many times its size. Real text stays below it."""
ANY_RATIO_MB = 20

NOT_GZIP = (gzip.BadGzipFile, EOFError, zlib.error)

_PIECE = 2**16


class OverLimit(ValueError):
    """The message names the limit, in a sentence about "it"."""


def unpack(packed: IO[bytes], target: IO[bytes], *, size: int, most_mb: int) -> None:
    """Unpacks gzip of `size` bytes and rewinds `target`. Raises OverLimit or one of NOT_GZIP."""
    with gzip.GzipFile(fileobj=packed, mode="rb") as source:
        for piece in _pieces(source):
            target.write(piece)
            if target.tell() > most_mb * 2**20:
                raise OverLimit(f"It unpacks to over {most_mb:,} MB.")
            if target.tell() > max(ANY_RATIO_MB * 2**20, MAX_RATIO * size):
                raise OverLimit(f"It unpacks to over {MAX_RATIO} times its size.")
    target.seek(0)


def check_lines(stream: IO[bytes], *, any_length: bool = False) -> None:
    """Raises OverLimit for too many lines or too long a line. It only counts, so it is quick."""
    stream.seek(0)
    lines = length = 0
    for piece in _pieces(stream):
        text = piece.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        length += len(text.partition(b"\n")[0])
        if length > MAX_LINE_MB * 2**20 and not any_length:
            raise OverLimit(f"Its line {lines + 1:,} is over {MAX_LINE_MB} MB.")
        if ends := text.count(b"\n"):
            lines, length = lines + ends, len(text.rpartition(b"\n")[2])
        if lines > MAX_LINES:
            raise OverLimit(f"It has over {MAX_LINES:,} lines.")
    stream.seek(0)


def _pieces(stream: IO[bytes] | gzip.GzipFile) -> Iterator[bytes]:
    return iter(lambda: stream.read(_PIECE), b"")
