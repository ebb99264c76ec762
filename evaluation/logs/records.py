"""Reads the JSON objects of a log one at a time, whether they are lines, a list or documents."""

import gzip
import io
import json
import re
from collections.abc import Iterator
from typing import IO, Any

from evaluation.casefiles.problems import refusal
from evaluation.common.text import UNSTORABLE
from evaluation.common.unpacking import MAX_LINE_MB, NOT_GZIP

_PIECE = 2**16
_DECODER = json.JSONDecoder(parse_constant=lambda _: None)
_BETWEEN = re.compile(r"(?:[\s,\]\ufeff]+|\[(?=\s*\{))*")
_LINE = re.compile(r"\n([ \t]*)[^\s}\]]")
_WIDEST_INDENT = 80


def read_records(stream: IO[bytes], filename: str) -> Iterator[tuple[int, dict[str, Any] | None]]:
    """Yields each object with its line, and None in place of what is damaged or is no object."""
    try:
        if is_packed(stream):
            stream = gzip.GzipFile(fileobj=stream, mode="rb")  # type: ignore[assignment]
        encoding = json.detect_encoding(_start(stream))
        # A byte that is not UTF-8 becomes a lone surrogate, and spoils only its own record.
        errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
        with io.TextIOWrapper(stream, encoding, errors) as text:
            yield from _Scanner(text, filename)
    except NOT_GZIP:
        raise refusal(filename, "This is not a whole gzip file. Download it again.") from None


def is_packed(stream: IO[bytes]) -> bool:
    return _start(stream).startswith(b"\x1f\x8b")


def _start(stream: IO[bytes]) -> bytes:
    stream.seek(0)
    start = stream.read(4)
    stream.seek(0)
    return start


class _Scanner:
    """Holds only a window of the text, which grows until a whole record is in it."""

    def __init__(self, text: IO[str], filename: str) -> None:
        self._text, self._filename = text, filename
        self._window, self._at, self._line = "", 0, 1

    def __iter__(self) -> Iterator[tuple[int, dict[str, Any] | None]]:
        while True:
            self._go_to(_BETWEEN.match(self._window, self._at).end())  # type: ignore[union-attr]
            if len(self._window) - self._at < _PIECE // 4 and self._read_more():
                continue
            if self._at == len(self._window):
                return
            line = self._line
            yield line, self._record()

    def _record(self) -> dict[str, Any] | None:
        while self._window[self._at] == "{":
            try:
                record, end = _DECODER.raw_decode(self._window, self._at)
            except json.JSONDecodeError as error:
                # No token spans two lines, so a fault before the window's last line is real.
                if self._window.find("\n", error.pos) >= 0 or not self._read_more():
                    break
            except (ValueError, RecursionError):
                break
            else:
                is_sound = self._window.isascii() or not UNSTORABLE.search(
                    self._window, self._at, end
                )
                self._go_to(end)
                return record if is_sound else None
        self._skip()
        return None

    def _skip(self) -> None:
        """Goes to the next line that is not indented further than the record was."""
        before = self._window[max(0, self._at - _WIDEST_INDENT) : self._at]
        indent = len(before.rpartition("\n")[2])
        while True:
            for line in _LINE.finditer(self._window, self._at):
                if len(line[1]) <= indent:
                    return self._go_to(line.end(1))
            self._go_to(max(self._at, len(self._window) - _WIDEST_INDENT))
            if not self._read_more():
                return self._go_to(len(self._window))

    def _go_to(self, place: int) -> None:
        self._line += self._window.count("\n", self._at, place)
        self._at = place

    def _read_more(self) -> bool:
        held, most = len(self._window) - self._at, MAX_LINE_MB * 2**20
        if held > most:
            fault = f"This JSON object is over {MAX_LINE_MB} MB. Export one record to a line."
            raise refusal(self._filename, fault, self._line)
        if more := self._text.read(max(_PIECE, min(held, most - held))):
            start = max(0, self._at - _WIDEST_INDENT)
            self._window, self._at = self._window[start:] + more, self._at - start
        return bool(more)
