"""One assertion's type and value as checks.

A phrase becomes a `regex`, because `contains` would overlook letter case, typography and Markdown.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from evaluation.casefiles import CaseFileError, load_document
from evaluation.casefiles.problems import quote
from evaluation.common.errors import suggest
from evaluation.common.jsontext import dumps
from evaluation.suites.promptfoo.losses import Unsupported, shaped
from evaluation.suites.promptfoo.nunjucks import spelt

_JSON_VALUE = (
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

_ANY_JSON = {"type": ["object", "array", "string", "number", "boolean", "null"]}
_DRAFT = {"$schema": "http://json-schema.org/draft-07/schema#"}
_ITEM = re.compile(r'[\s,]*+(?:"((?:\\.|""|[^"\\])*+)"\s*+(?=,|\Z)|([^",][^,]*+)|\Z)', re.S)
_NEEDS_JSON = "A negated check of JSON fails an answer that is not JSON of that kind."
_CODE = "No code is converted. Write it as a python check, or as a check with a path."
_ADVICE = {
    **dict.fromkeys(("javascript", "python", "ruby"), _CODE),
    "latency": "No check limits one answer's time. A threshold on latencyP95Ms limits the run's.",
    "cost": "No check limits one answer's cost. A threshold on cost limits the run's.",
    "similar": "There are no embeddings. A judge check can compare meanings.",
}


def literal(text: str) -> str:
    """Unlike re.escape, it leaves a phrase easy to read."""
    return re.sub(r"[\\^$.|?*+()\[\]{}]|^/", r"\\\g<0>", text)


def _from_javascript(pattern: str, *, unicode: bool = False) -> str:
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


def _with_our_patterns(schema: Any, *, names_fields: bool = False) -> Any:
    if isinstance(schema, list):
        return [_with_our_patterns(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    result = dict(schema)
    for key, value in schema.items():
        if names_fields or key not in ("const", "enum", "default", "examples"):
            inner = not names_fields and key == "properties"
            result[key] = _with_our_patterns(value, names_fields=inner)
        if key == "pattern" and isinstance(value, str):
            result[key] = _from_javascript(value, unicode=True)
        elif key == "patternProperties" and not names_fields and isinstance(value, dict):
            result[key] = {_from_javascript(p, unicode=True): s for p, s in result[key].items()}
    return result


class Converted(NamedTuple):
    checks: list[dict[str, Any]]
    difference: str | None = None
    strict_json: bool = False


def require_known(name: str) -> None:
    if (kind := name.removeprefix("not-")) not in _TYPES:
        hint = suggest(kind, _TYPES, cutoff=0.9)
        raise Unsupported(_ADVICE.get(kind, f"It has no equivalent.{hint}"))


def checks_of(name: str, value: Any) -> Converted:
    """Converts an assertion whose value is loaded and filled in. Raises Unsupported."""
    kind = name.removeprefix("not-")
    if value is None and not kind.endswith("-json"):
        raise Unsupported("It has no value.")
    converted = _TYPES[kind](value, kind != name)
    negate = {"negate": True} if kind != name else {}
    return converted._replace(checks=[check | negate for check in converted.checks])


def _regex(*patterns: str) -> Converted:
    return Converted([{"type": "regex", "value": pattern} for pattern in patterns])


def _contains(flags: str, value: Any, negate: bool) -> Converted:
    if isinstance(value, list):
        raise Unsupported("Its value is a list. Use the type that ends in -any or -all.")
    return _regex(flags + literal(spelt(value)))


def _contains_any(flags: str, value: Any, negate: bool) -> Converted:
    return _regex(flags + "|".join(_phrases(value)))


def _contains_all(flags: str, value: Any, negate: bool) -> Converted:
    if negate:  # one missing phrase is enough
        return _regex(f"{flags}(?s)^" + "".join(f"(?=.*{each})" for each in _phrases(value)))
    return _regex(*(flags + each for each in _phrases(value)))


def _phrases(value: Any) -> list[str]:
    items = _split(value) if isinstance(value, str) else shaped(value, list, "Its value")
    if not items:
        raise Unsupported("It lists no phrase.")
    return [literal(spelt(item)) for item in items]


def _split(text: str) -> list[str]:
    """Splits at commas, except inside double quotes."""
    items, position = [], 0
    while position < len(text):
        if not (found := _ITEM.match(text, position)):
            raise Unsupported(f"The quotes in {quote(text)} do not pair up around its items.")
        if found[1] is not None:
            items.append(re.sub(r'\\(["\\])|"(")', r"\1\2", found[1]))
        elif found[2]:
            items.append(found[2].strip())
        position = found.end()
    return items


def _equals(value: Any, negate: bool) -> Converted:
    if not isinstance(value, dict | list):
        return Converted([{"type": "equals", "value": spelt(value)}])
    checks = [{"type": "equals", "value": value}]
    return Converted(checks, _NEEDS_JSON if negate else None, strict_json=not negate)


def _word_count(value: Any, negate: bool) -> Converted:
    count = int(value) if isinstance(value, str) and value.isdecimal() else value
    limits = count if isinstance(count, dict) else {"min": count, "max": count}
    whole = all(type(n) is int and n >= 0 for n in limits.values())
    if not (whole and limits and limits.keys() <= {"min", "max"}):
        raise Unsupported("Its value must be a whole number, or a min and a max.")
    return _regex(rf"^(?:\S++\s*+){{{limits.get('min', 0)},{limits.get('max', '')}}}\Z")


def _is_json(value: Any, negate: bool) -> Converted:
    if not value and negate:  # a check that parses would fail prose, negated or not
        return _regex(rf"^{_JSON_VALUE}\Z")
    converted = _schema(value) if value else Converted([{"type": "jsonSchema", "value": _ANY_JSON}])
    if negate:
        return converted._replace(difference=_NEEDS_JSON)
    return converted._replace(strict_json=True)


def _contains_json(value: Any, negate: bool) -> Converted:
    if value and negate:
        raise Unsupported("With a schema, it has no equivalent.")
    if negate:  # promptfoo takes nearly anything after a brace for JSON
        return _regex(r"\{")._replace(difference="not-contains-json fails on any '{'.")
    if not value:
        whole = "contains-json needs a valid object, where promptfoo mends a broken one."
        return _regex(rf"(?=\{{){_JSON_VALUE}")._replace(difference=whole)
    (check,), difference, _ = _schema(value)
    if check["value"].setdefault("type", "object") != "object":
        raise Unsupported("promptfoo finds only objects, so the schema's type must be object.")
    where = "With a schema, contains-json needs the object alone or in one fenced block."
    return Converted([check], f"{where} {difference or ''}".strip())


def _schema(value: Any) -> Converted:
    if isinstance(value, str):
        try:
            value = load_document(value.encode(), filename="schema.yaml")
        except CaseFileError as error:
            raise Unsupported(error.problems[0].message) from None
    schema = _DRAFT | _with_our_patterns(shaped(value, dict, "Its schema"))
    lax = (
        "A schema's format 'email' needs only an @."
        if '"format": "email"' in dumps(schema)
        else None
    )
    return Converted([{"type": "jsonSchema", "value": schema}], lax)


def _judged(lead: str, value: Any, negate: bool) -> Converted:
    if not shaped(value, str, "Its value").strip():
        raise Unsupported("Its value is blank.")
    difference = "The judge is asked in evalreg's words, and sees the input, so it may differ."
    return Converted([{"type": "judge", "criterion": lead + value}], difference)


_TYPES: dict[str, Callable[[Any, bool], Converted]] = {
    **{
        f"{prefix}contains{suffix}": partial(convert, flags)
        for prefix, flags in (("", ""), ("i", "(?i)"))
        for suffix, convert in (("", _contains), ("-any", _contains_any), ("-all", _contains_all))
    },
    "equals": _equals,
    "starts-with": lambda value, _: _regex("^" + literal(shaped(value, str, "Its value"))),
    "regex": lambda value, _: _regex(_from_javascript(shaped(value, str, "Its value"))),
    "word-count": _word_count,
    "is-json": _is_json,
    "contains-json": _contains_json,
    **dict.fromkeys(("llm-rubric", "model-graded-closedqa"), partial(_judged, "")),
    # promptfoo passes an answer that says less or more than the reference, unless they disagree.
    **dict.fromkeys(
        ("factuality", "model-graded-factuality"),
        partial(_judged, "Nothing in the answer contradicts this reference: "),
    ),
}
TYPES = tuple(_TYPES)
