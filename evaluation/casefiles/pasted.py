"""Lists of objects as people paste them: from a suite, a request or a provider's manual."""

import ast
import json
import re
from contextlib import suppress
from textwrap import dedent
from typing import Any

from evaluation.casefiles.documents import load_document
from evaluation.casefiles.problems import CaseFileError
from evaluation.cases.tools import tools_in

_FENCE = re.compile(r"(?m)^```\w*[ \t]*$")
# This finds `tools = [`, `const tools: Tool[] = [`, `tools=[` and `"tools": [`.
_NAMING = re.compile(r"""\A(\s*+)["'\w :\[\]<>.]{1,80}?[=:][ \t]*(?=\[\s*+\{)""")
_BETWEEN_LINES = re.compile(r"\}[ \t]*(?=\n\s*+\{)")


def read_items(text: str) -> list[Any]:
    """Reads a list in JSON or YAML, or its items with no brackets. Raises CaseFileError."""
    text = dedent(_FENCE.sub("", text)).rstrip()
    if not text:
        return []
    if text.lstrip().startswith(("{", "[")):
        text = text.rstrip(",;")
    if text.lstrip().startswith("{"):
        text = f"[{_BETWEEN_LINES.sub('},', text)}]"
    with suppress(CaseFileError):
        return _as_list(load_document(text.encode(), filename="pasted.json"))
    if "None" in text:  # YAML reads the rest of Python's spelling, but would take this for text
        with suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            written = json.dumps(ast.literal_eval(text.strip()))
            return _as_list(load_document(written.encode(), filename="pasted.json"))
    return _as_list(load_document(text.encode(), filename="pasted.yaml"))


def read_tools(text: str) -> list[Any]:
    """Also reads the list as it is written in Python or JavaScript, and a whole request."""
    items = read_items(_NAMING.sub(r"\1", _FENCE.sub("", text)))
    return _as_list(tools_in(items[0])) if len(items) == 1 else items


def _as_list(content: Any) -> list[Any]:
    return content if isinstance(content, list) else [content]
