"""Cuts a prompt into sentences."""

import regex

_BETWEEN_SENTENCES = regex.compile(
    r"""
      (?=\s) (?<=[.!?]["'\u201d\u2019)\]*]*) (?<!^[ \t]*\d+\.|\b(?:e\.g|i\.e|vs)\.)
    | (?<=\S) (?=[^\S\n]*+\n)
    | (?<=[\u3002\uff01\uff1f])
    """,
    regex.VERBOSE | regex.MULTILINE,
)


def sentences(text: str) -> list[str]:
    """Each keeps the space before it, so that together they are the text."""
    return [*filter(None, _BETWEEN_SENTENCES.split(text))]
