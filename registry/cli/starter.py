"""The starter suite for a user's own function. Its code is read, and never run."""

import ast
import json
import os
import re
from pathlib import Path

from evaluation.checks.python import function_rule
from evaluation.gating.shell import command
from evaluation.suites.keys import SCHEMA_LINE
from registry.cli.base import Refused

_SUITE = """\
{schema}name: {name}

# The function gets each case's inputPayload as one dict. evalreg reads its calls to models.
provider: PYTHON
function: {function}
observe: true

# Replace this case with requests that your users make, and say what a good answer has.
cases:
  - name: first
    inputPayload: {payload}
    # requiredFacts: [within 30 days]

# Every case gets these checks. The first only asks for an answer with a word in it.
checks:
  - {{type: regex, value: '\\w'}}
  # - {{type: toolCalls, value: [{{name: delete_account}}], negate: true, critical: true}}

# To fail a change that makes a case a fifth dearer:
# thresholds:
#   - {{metric: cost, maxIncrease: 0.2}}
"""
_QUESTION = "What can you help me with?"

Function = ast.FunctionDef | ast.AsyncFunctionDef


def function_suite(function: str, folder: Path) -> tuple[str, bytes]:
    """Gives the name and the text of a suite in `folder`, for a function named from here."""
    if fault := next(function_rule(function), None):
        raise Refused(f"--function is not a function's name. {fault}")
    place, _, name = function.rpartition(":")
    keys = []
    if place.endswith(".py"):
        if definition := _definition(Path(place), name):
            _require_one_dict(definition, place, folder)
            keys = _keys_read(definition)
        function = f"{Path(os.path.relpath(place, folder)).as_posix()}:{name}"
    suite_name = re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")[:100] or "application"
    text = _SUITE.format(
        schema=SCHEMA_LINE,
        name=json.dumps(suite_name),
        function=json.dumps(function, ensure_ascii=False),
        payload=json.dumps(dict.fromkeys(keys or ["question"], _QUESTION), ensure_ascii=False),
    )
    return suite_name, text.encode()


def _definition(path: Path, name: str) -> Function | None:
    """Gives None for a name that only running the file can explain, such as an imported one."""
    try:
        source = path.read_bytes()
        module = ast.parse(source)
    except OSError as error:
        raise Refused(f"Cannot read {path}: {error.strerror}.") from None
    except (SyntaxError, ValueError):  # It may be written for a newer Python than this one.
        return None
    defined = {each.name: each for each in module.body if isinstance(each, Function)}
    if not re.search(rf"\b{name.partition('.')[0]}\b|import \*", source.decode(errors="replace")):
        raise Refused(f"{path} has no {name}. Its functions are: {', '.join(defined) or 'none'}.")
    return defined.get(name)


def _require_one_dict(function: Function, place: str, folder: Path) -> None:
    given = function.args
    positional = [*given.posonlyargs, *given.args]
    needed = positional[: max(len(positional) - len(given.defaults), 1)]
    named = [arg for arg, dft in zip(given.kwonlyargs, given.kw_defaults, strict=True) if not dft]
    takes_text = any(arg.annotation and ast.unparse(arg.annotation) == "str" for arg in needed)
    if function.decorator_list or given.vararg or (len(needed) == 1 and not (named or takes_text)):
        return
    passed = [f'case["{arg.arg}"]' for arg in needed]
    passed += [f'{arg.arg}=case["{arg.arg}"]' for arg in named]
    wrapper = f"{function.name}_case"
    raise Refused(
        f"evalreg calls a function with one dict, and {function.name} takes "
        f"({ast.unparse(given)}). Add this to {place}:\n\n"
        f"def {wrapper}(case):\n    return {function.name}({', '.join(passed)})\n\n"
        f"Then run:\n  {command('init', folder, '--function', f'{place}:{wrapper}')}"
    )


def _keys_read(function: Function) -> list[str]:
    """The keys that the function takes from its first argument, or else those that it may."""
    first = next(iter([*function.args.posonlyargs, *function.args.args]), None)
    needed, optional = [], []
    for node in ast.walk(function):
        match node:
            case ast.Subscript(ast.Name(name), ast.Constant(str(key)), ast.Load()):
                needed += [key] if first and name == first.arg else []
            case ast.Call(ast.Attribute(ast.Name(name), "get"), [ast.Constant(str(key)), *_]):
                optional += [key] if first and name == first.arg else []
    return needed or optional[:1]
