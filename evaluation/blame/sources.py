"""Finds where a sentence is written in a project's files. They are only read, and never run.

Words are compared, and not characters, so a sentence may be wrapped, escaped or joined from
several strings. Wherever code may put something in, there is a hole, which stands for any words.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import regex

from evaluation.casefiles import CaseFileError, decode_text

MOST_FILES, LARGEST_FILE = 10_000, 500_000

_QUOTED = r"""
    "{3}(?P<text>(?:\\.|[^\\])*?)"{3} | '{3}(?P<text>(?:\\.|[^\\])*?)'{3}
  | "(?P<text>(?:\\.|[^"\\\n])*+)" | '(?P<text>(?:\\.|[^'\\\n])*+)'
"""
_TEMPLATE = r"(?P<whole>`(?P<text>(?:\\.|\$\{(?:[^`{}]++|(?&whole))*+\}|[^`\\])*+)`)"
_LIKE_PYTHON = regex.compile(rf"(?xs) (?P<comment>\#[^\n]*) | {_QUOTED}")
_LIKE_JAVASCRIPT = regex.compile(rf"(?xs) (?P<comment>//[^\n]*|/\*.*?\*/) | {_QUOTED}|{_TEMPLATE}")
_CODE = {
    **dict.fromkeys((".py", ".rb", ".sh"), _LIKE_PYTHON),
    **dict.fromkeys((".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".tsx"), _LIKE_JAVASCRIPT),
    **dict.fromkeys((".go", ".java", ".kt", ".cs", ".rs", ".php", ".swift"), _LIKE_JAVASCRIPT),
}
_TEXT = {
    *(".txt", ".md", ".mdx", ".yaml", ".yml", ".json", ".toml", ".xml", ".prompt", ".prompty"),
    *(".j2", ".jinja", ".jinja2", ".hbs", ".mustache", ".liquid", ".tmpl", ".tpl", ".njk", ".baml"),
}
_NOT_OWN = {"node_modules", "site-packages", "__pycache__", "dist", "build", "vendor", "target"}
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
_OUR_FOLDERS = ("baselines", "reports")

_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]|[^\W\p{Han}]+|[.!?\n]")
_ESCAPE = re.compile(r"\\(?:u(?P<code>[0-9a-fA-F]{4})|[nrt\\])")
_HOLE = re.compile(r"\$?\{+[^{}`\n]*\}+|%(?:\(\w+\))?[sdr]|\$[A-Za-z_]\w*")
_COMMENT_LINE = re.compile(r"(?m)^#.*")
# So many words of a neighbouring sentence tell one copy of a sentence from another.
_CONTEXT = 3


class Place(NamedTuple):
    path: Path
    line: int

    def seen_from(self, folder: Path) -> str:
        return Path(os.path.relpath(self.path, folder)).as_posix()

    def __str__(self) -> str:
        return f"{self.seen_from(Path.cwd())}:{self.line}"


class Found(NamedTuple):
    first: Place
    last: Place
    words: Sequence[str]
    """Those of the sentence that are written there. The rest fill holes."""
    neighbours: int
    """How many of the sentences before and after it are there too."""


def words_of(text: str) -> list[str]:
    return [word for word in _WORD.findall(_unescaped(text)) if word != "\n"]


class Sources:
    """Files in tiers, the likeliest first. A later tier counts only if it has a better match."""

    def __init__(self, *tiers: Iterable[Path]) -> None:
        self._given = tiers
        self._tiers: dict[int, list[_File]] = {}
        self._found: dict[tuple[str, tuple[str, str]], list[Found]] = {}

    def find(self, sentence: str, around: tuple[str, str] = ("", "")) -> list[Found]:
        """`around` has the sentences that are sent before and after it."""
        if (sentence, around) not in self._found:
            self._found[sentence, around] = self._find(*map(words_of, (sentence, *around)))
        return self._found[sentence, around]

    def _find(self, words: list[str], before: list[str], after: list[str]) -> list[Found]:
        best: list[Found] = []
        for files in self._files() if words else ():
            found = [
                each
                for file in files
                for each in file.find(words, before[-_CONTEXT:], after[:_CONTEXT])
            ]
            top = max(((len(each.words), each.neighbours) for each in found), default=(0, 0))
            if not best or top[0] > len(best[0].words):
                best = [each for each in found if (len(each.words), each.neighbours) == top]
            if top[0] == len(words):
                break
        return list({each.first: each for each in best}.values())

    def has(self, sentence: str) -> bool:
        """Whether every word of it is written somewhere, with none filled in."""
        words = words_of(sentence)
        files = (file for tier in self._files() for file in tier) if words else ()
        found = (
            each for file in files if file.may_have(words) for each in file.find(words, [], [])
        )
        return any(len(each.words) == len(words) for each in found)

    def lines_with(self, *patterns: str) -> list[Place]:
        """The lines of the first tier that has any, for the first pattern that it has."""
        for files in self._files():
            for pattern in map(re.compile, patterns):
                if places := [place for file in files for place in file.lines_with(pattern)]:
                    return places
        return []

    def _files(self) -> Iterator[list["_File"]]:
        for number, paths in enumerate(self._given):
            if number not in self._tiers:
                known = {file.path for files in self._tiers.values() for file in files}
                new = dict.fromkeys(path.resolve() for path in paths)
                self._tiers[number] = [_File(path) for path in new if path not in known]
            yield self._tiers[number]


def files_under(folder: Path) -> Iterator[Path]:
    """The user's own code and texts, without what was installed, built, approved or reported."""

    def walked() -> Iterator[Path]:
        for parent, folders, names in os.walk(folder):
            folders[:] = sorted(name for name in folders if _is_own(Path(parent, name)))
            for path in (Path(parent, name) for name in sorted(names)):
                is_ours = path.suffix == ".json" and path.parent.name in _OUR_FOLDERS
                is_source = path.suffix in _CODE or path.suffix in _TEXT
                if is_source and not is_ours and not path.is_symlink() and path.is_file():
                    yield from [path] if path.stat().st_size <= LARGEST_FILE else []

    return islice(walked(), MOST_FILES)


def _is_own(folder: Path) -> bool:
    if folder.name.startswith(".") or folder.name in _NOT_OWN:
        return False
    return not any(os.path.exists(folder / mark) for mark in _ENVIRONMENT_MARKS)


class _Run(NamedTuple):
    """The words between two holes, and the line of each."""

    words: list[str]
    lines: list[int]


class _Reading(NamedTuple):
    runs: list[_Run]
    anywhere: dict[str, list[tuple[int, int]]]
    """Where each word stands: the number of a run, and its own number in that."""
    opening: dict[str, list[tuple[int, int]]]
    """The same, for the first word of each run."""

    @classmethod
    def of(cls, pieces: Iterable[tuple[int, str]]) -> "_Reading":
        reading = cls([run for each in pieces if (run := _run(*each)).words], {}, {})
        for number, run in enumerate(reading.runs):
            reading.opening.setdefault(run.words[0], []).append((number, 0))
            for at, word in enumerate(run.words):
                reading.anywhere.setdefault(word, []).append((number, at))
        return reading


class _File:
    def __init__(self, path: Path) -> None:
        self.path, self._text, self._code = path, "", _CODE.get(path.suffix)
        with suppress(OSError, CaseFileError):
            self._text = decode_text(path.read_bytes(), filename=str(path))
        if path.suffix in (".yaml", ".yml", ".toml"):
            self._text = _COMMENT_LINE.sub("", self._text)

    def find(self, words: list[str], before: list[str], after: list[str]) -> Iterator[Found]:
        own, needed = set(words), min((len(words) + 1) // 2, 5)
        if sum(word in self._vocabulary for word in words) < needed:
            return
        for runs, anywhere, opening in self._readings:
            # A sentence starts with its first word, or with a hole and then any of its words.
            starts = {*anywhere.get(words[0], ()), *chain(*(opening.get(w, ()) for w in words))}
            for number, start in sorted(starts):
                if not own.issuperset(runs[number].words[start : start + 2]) and len(words) > 1:
                    continue
                spans = _spans(words, runs, number, start)
                if spans and sum(end - at for _, at, end in spans) >= needed:
                    yield self._found(runs, spans, before, after)

    def may_have(self, words: list[str]) -> bool:
        return self._vocabulary.issuperset(words)

    def lines_with(self, pattern: re.Pattern[str]) -> Iterator[Place]:
        if not pattern.search(text := self._text):
            return
        if self._code:
            text = self._code.sub(lambda m: "\n" * m[0].count("\n") if m["comment"] else m[0], text)
        for number, line in enumerate(text.split("\n"), 1):
            if pattern.search(line):
                yield Place(self.path, number)

    def _found(
        self, runs: list[_Run], spans: list["_Span"], before: list[str], after: list[str]
    ) -> Found:
        (first, start, _), (last, _, end) = spans[0], spans[-1]
        earlier = [*(runs[first - 1].words if first else ()), *runs[first].words[:start]]
        later = [*runs[last].words[end:], *chain(*(r.words for r in runs[last + 1 : last + 2]))]
        return Found(
            Place(self.path, runs[first].lines[start]),
            Place(self.path, runs[last].lines[end - 1]),
            [word for number, at, to in spans for word in runs[number].words[at:to]],
            (earlier[len(earlier) - len(before) :] == before) + (later[: len(after)] == after),
        )

    @cached_property
    def _vocabulary(self) -> frozenset[str]:
        return frozenset(words_of(self._text))

    @cached_property
    def _readings(self) -> list[_Reading]:
        """Braces may be a hole, or be sent as they stand, so the file is read in both ways."""
        whole = list(self._strings())
        cut = [each for line, text in whole for each in _between_holes(line, text)]
        readings = [whole] if len(cut) == len(whole) else [whole, cut]
        return [_Reading.of(pieces) for pieces in readings]

    def _strings(self) -> Iterator[tuple[int, str]]:
        """Gives the strings of code, or all of any other file, each with its first line."""
        if not self._code:
            yield 1, self._text
            return
        line, position = 1, 0
        for match in self._code.finditer(self._text):
            line += self._text.count("\n", position, match.start())
            position = match.start()
            if not match["comment"]:
                yield line, match["text"]


def _between_holes(line: int, text: str) -> Iterator[tuple[int, str]]:
    for piece in _HOLE.split(text):
        yield line, piece
        line += piece.count("\n")


def _run(line: int, text: str) -> _Run:
    run = _Run([], [])
    for word in _WORD.findall(_unescaped(text)):
        if word == "\n":
            line += 1
        else:
            run.words.append(word)
            run.lines.append(line)
    return run


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda m: chr(int(m["code"], 16)).strip() if m["code"] else " ", text)


_Span = tuple[int, int, int]
"""A run's number, and where the matching words start and end in it."""


def _spans(words: list[str], runs: list[_Run], number: int, start: int) -> list[_Span]:
    """Matches the words from there on, until they end or a run is not among those left."""
    spans: list[_Span] = []
    done, opens = 0, False
    while number < len(runs) and done < len(words):
        written = runs[number].words[start : start + len(words)]
        # Only a hole, which comes before each run, can stand for words that are skipped.
        for at in range(done, done + 1 if start else len(words)):
            if words[at : at + len(written)] == written[: len(words) - at]:
                break
        else:
            if not spans or len(written) > 1:
                break
            number += 1  # a lone word may be a key in the code that fills a hole
            continue
        length, opens = min(len(written), len(words) - at), opens or not at
        spans.append((number, start, start + length))
        number, start, done = number + 1, 0, at + length
    # Lone words in strings that follow each other, such as a dictionary's keys, match by chance.
    is_phrase = any(end - at > 1 for _, at, end in spans)
    return spans if is_phrase or (opens and done == len(words)) else []
