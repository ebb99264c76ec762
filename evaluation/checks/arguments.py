"""The arguments that a case lists for a call, which may give choices with `$anyOf`."""

from collections.abc import Iterator, Mapping
from typing import Any

from evaluation.common.errors import suggest
from evaluation.common.text import clip
from evaluation.common.values import canonical, nfc

ANY_OF, OPTIONAL = OPERATORS = "$anyOf", "$optional"
_FORM = f"Write {{{ANY_OF}: [1, 2]}}, and add {OPTIONAL}: true if the argument may be left out."
# A tool's own keys may begin with $ too, so this must let MongoDB's $options through.
_NEAR_MISS = 0.83


def has_arguments(listed: Mapping[str, Any], arguments: Any, *, strict: bool = False) -> bool:
    """Whether a call has the listed arguments. Unless `strict`, it may have others too."""
    if not isinstance(arguments, dict) or (strict and not arguments.keys() <= listed.keys()):
        return False
    return all(
        _allows(wanted, arguments[name]) if name in arguments else _is_optional(wanted)
        for name, wanted in listed.items()
    )


def _allows(wanted: Any, given: Any) -> bool:
    if _is_operator(wanted):
        return ANY_OF not in wanted or any(_allows(each, given) for each in wanted[ANY_OF])
    if isinstance(wanted, dict) and isinstance(given, dict):
        ours, theirs = ({nfc(key): each for key, each in side.items()} for side in (wanted, given))
        return has_arguments(ours, theirs, strict=True)
    if isinstance(wanted, list) and isinstance(given, list):
        return len(wanted) == len(given) and all(map(_allows, wanted, given))
    return canonical(wanted) == canonical(given)


def _is_operator(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and bool(value)
        and value.keys() <= {*OPERATORS}
        and isinstance(value.get(ANY_OF, []), list)
        and isinstance(value.get(OPTIONAL, True), bool)
    )


def _is_optional(wanted: Any) -> bool:
    return _is_operator(wanted) and wanted.get(OPTIONAL, False)


def argument_faults(listed: Mapping[str, Any]) -> Iterator[str]:
    """A misspelt operator would be read as data, and a check that forbids could then never fail."""
    if listed.keys() & {*OPERATORS}:
        yield f"An operator stands in the value of one argument, as in {{unit: {{{ANY_OF}: […]}}}}."
    else:
        yield from _faults(listed, is_named=False)


def _faults(value: Any, *, is_named: bool) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _faults(item, is_named=False)
    elif _is_operator(value):
        if OPTIONAL in value and not is_named:
            yield f"Only an argument or an object's key can be {OPTIONAL}, and no item of a list."
        if not value.get(ANY_OF, value.get(OPTIONAL)):
            yield f"{ANY_OF} needs at least one choice."
        yield from _faults(value.get(ANY_OF), is_named=False)
    elif isinstance(value, dict):
        if misspelt := next((key for key in value if _is_misspelt(key, value[key])), None):
            yield f"'{clip(misspelt)}' is not an operator. {_FORM}"
        elif value.keys() & {*OPERATORS}:
            yield f"An operator has the wrong type, or another key beside it. {_FORM}"
        for inner in value.values():
            yield from _faults(inner, is_named=True)


def _is_misspelt(key: str, value: Any) -> bool:
    if key in ("anyOf", "oneOf"):  # In a JSON Schema, these list objects.
        return isinstance(value, list) and not any(isinstance(each, dict) for each in value)
    word, known = key.lower(), [*map(str.lower, OPERATORS), "$oneof", "$any"]
    is_near = word.startswith("$") and (word in known or suggest(word, known, cutoff=_NEAR_MISS))
    return bool(is_near) and key not in OPERATORS
