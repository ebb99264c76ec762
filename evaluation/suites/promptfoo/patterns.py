"""Regular expressions that mean in a `regex` check what an assertion means in JavaScript."""

import re
from typing import Any

from evaluation.casefiles.problems import quote
from evaluation.suites.promptfoo.losses import Unsupported

JSON_VALUE = (
    r'(?P<json>(?P<text>"(?:[^"\\\x00-\x1f]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+")'
    r"|\{\s*+(?:(?&text)\s*+:\s*+(?&json)\s*+(?:,\s*+(?!\})|(?=\})))*+\}"
    r"|\[\s*+(?:(?&json)\s*+(?:,\s*+(?!\])|(?=\])))*+\]"
    r"|-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?(?:[eE][-+]?[0-9]++)?|true|false|null)"
)

_ESCAPE = r"\\(?:[pP]\{\w+\}|u[0-9a-fA-F]{4}|.)"
_TOKEN = re.compile(
    rf"{_ESCAPE}|\[(?:\\.|[^\]\\])*\]|\(\?(?:[:=!]|<[=!]|<\w+>)?|(?:[*+?]|\{{\d+,?\d*\}})\+?|.",
    re.S,
)
# JavaScript reads \A, \Z and the like as letters, and a surrogate as half a character.
_FOREIGN = re.compile(r"\\(?![bBdDfnrsStvwWux])[a-zA-Z].*|\\u[dD][89a-fA-F]..|\(\?|\[\]|[*+?{].*\+")
# Its \d, \w and \b know only ASCII, and its $ does not match before a last line break.
_OUTSIDE = {
    **{rf"\{letter}": rf"(?a:\{letter})" for letter in "bBDwW"},
    **{r"\d": "[0-9]", "$": r"\Z", ".": r"[^\r\n]", "{": r"\{", "[^]": r"[\s\S]"},
}
_INSIDE = {r"\d": "0-9", r"\w": "A-Za-z0-9_", "[": r"\["}


def literal(text: str) -> str:
    """Unlike re.escape, it leaves a phrase easy to read."""
    return re.sub(r"[\\^$.|?*+()\[\]{}]|^/", r"\\\g<0>", text)


def from_javascript(pattern: str, *, unicode: bool = False) -> str:
    """`unicode` is JavaScript's flag u, which a schema's patterns have."""

    def checked(token: str) -> str:
        if _FOREIGN.fullmatch(token) and not (unicode and token.lower().startswith(r"\p{")):
            raise Unsupported(f"{quote(token)} means something else in JavaScript's patterns.")
        return token

    def converted(match: re.Match[str]) -> str:
        token = checked(match[0])
        if token in _OUTSIDE or token[0] != "[":
            return _OUTSIDE.get(token, token)
        members = [checked(each) for each in re.findall(f"(?s){_ESCAPE}|.", token[1:])]
        members_text = "[" + "".join(_INSIDE.get(each, each) for each in members)
        return f"(?a:{members_text})" if {r"\D", r"\W"} & set(members) else members_text

    return re.sub("^/", r"\\/", _TOKEN.sub(converted, pattern))


def with_our_patterns(schema: Any, *, names_fields: bool = False) -> Any:
    if isinstance(schema, list):
        return [with_our_patterns(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    result = dict(schema)
    for key, value in schema.items():
        if names_fields or key not in ("const", "enum", "default", "examples"):
            inner = not names_fields and key == "properties"
            result[key] = with_our_patterns(value, names_fields=inner)
        if key == "pattern" and isinstance(value, str):
            result[key] = from_javascript(value, unicode=True)
        elif key == "patternProperties" and not names_fields and isinstance(value, dict):
            result[key] = {from_javascript(p, unicode=True): s for p, s in result[key].items()}
    return result
