"""The part of Nunjucks that only fills in values, spelt as JavaScript spells them."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from evaluation.casefiles.problems import quote
from evaluation.common.values import MISSING, Path, as_text
from evaluation.suites.promptfoo.losses import Unsupported

_NAME = r"[^\W\d]\w*"
_MARKUP = re.compile(
    rf"\{{\{{ *(?P<path>{_NAME}(?:\.{_NAME}|\[[0-9]+\])*) *\}}\}}"
    r"|\{% *raw *%\}(?P<raw>(?s:.*?))\{% *endraw *%\}"
    r"|\{#[^#\n]*#\}"
    r"|(?P<other>\{[{%#][^}\n]*\}{0,2})"
)
_NOT_VARS = {
    "env": "evalreg fills in nothing from the environment.",
    "_conversation": "Write the earlier turns in the case's messages.",
}


class Template:
    def __init__(self, text: str) -> None:
        """Raises Unsupported."""
        self._parts: list[str | Path] = [""]
        position = 0
        for match in _MARKUP.finditer(text):
            if match["other"]:
                shown = quote(match["other"])
                raise Unsupported(
                    f"{shown} is no plain {{{{var}}}}. There are no loops or filters."
                )
            self._parts[-1] = (
                f"{self._parts[-1]}{text[position : match.start()]}{match['raw'] or ''}"
            )
            position = match.end()
            if match["path"]:
                path = Path(match["path"])
                if advice := _NOT_VARS.get(path.steps[0]):
                    raise Unsupported(f"It has {quote(match[0])}. {advice}")
                self._parts += [path, ""]
        self._parts[-1] = f"{self._parts[-1]}{text[position:]}"
        self.paths = [part for part in self._parts if isinstance(part, Path)]

    def fill(self, variables: Mapping[str, Any]) -> str:
        return "".join(p if isinstance(p, str) else _value(p, variables) for p in self._parts)

    def inputs(self, variables: Mapping[str, Any]) -> dict[str, str]:
        """The input with which `in_our_syntax` gives what `fill` does."""
        return {".".join(path.steps): _value(path, variables) for path in self.paths}

    def in_our_syntax(self) -> str:
        return "".join(
            re.sub(r"\{[{%]", r'{{"\g<0>"}}', part)
            if isinstance(part, str)
            else f"{{{{{part.written}}}}}"
            for part in self._parts
        )


def spelt(value: Any) -> str:
    """As JavaScript's String() gives it."""
    if isinstance(value, dict):
        raise Unsupported("It has an object where text belongs, which is '[object Object]' there.")
    if isinstance(value, list):
        return ",".join("" if item is None else spelt(item) for item in value)
    if isinstance(value, float):
        if value and not 1e-6 <= abs(value) < 1e21:
            return repr(value).replace("e-0", "e-")
        return f"{Decimal(repr(value)).normalize():f}"
    return as_text(value)


def _value(path: Path, variables: Mapping[str, Any]) -> str:
    found = path.find(variables)
    if found is MISSING and path.steps[0] in variables:
        raise Unsupported(f"Its vars hold no {quote(path.written)}.")
    return "" if found is MISSING or found is None else spelt(found)
