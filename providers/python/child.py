"""Runs in the user's interpreter, so it needs only the standard library of Python 3.9.

It reads one request on each line, and writes one reply for each: a `value` or an `error`. The
reply of an observed child also says whether it is still `busy`.
"""

from __future__ import annotations

import dataclasses
import enum
import faulthandler
import importlib
import importlib.util
import json
import os
import sys
import time
import traceback
from collections.abc import Awaitable, Callable
from functools import cache, reduce
from typing import Any


@cache
def load(function: str) -> Callable[..., Any]:
    place, _, name = function.rpartition(":")
    module = load_file(place) if place.endswith(".py") else importlib.import_module(place)
    found = reduce(getattr, name.split("."), module)
    if not callable(found):
        raise TypeError(f"{name} is not a function")
    return found


@cache
def load_file(path: str) -> Any:
    """Loads the file as a module of its package, if it has one, so relative imports work."""
    folder, file = os.path.split(os.path.abspath(path))
    name = file[:-3]
    while os.path.exists(os.path.join(folder, "__init__.py")):
        folder, package = os.path.split(folder)
        name = f"{package}.{name}"
    sys.path.insert(0, folder)
    loaded = getattr(sys.modules.get(name), "__file__", None)
    if file.count(".") == 1 and ("." in name or (loaded and os.path.samefile(loaded, path))):
        return importlib.import_module(name)
    name = f"_{name}" if name in sys.modules else name
    spec: Any = importlib.util.spec_from_file_location(name, os.path.abspath(path))
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@cache
def event_loop() -> Any:
    """All calls share one loop, since an async client stays bound to the first that it used."""
    import asyncio

    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    return loop


@cache
def leftovers(path: str) -> Any:
    """Loads a file of evalreg's, which need not be installed in this Python."""
    spec: Any = importlib.util.spec_from_file_location("_evalreg_leftovers", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module.Leftovers()


def plain(value: Any) -> Any:
    """Turns what `json` cannot write into something nearer to JSON data."""
    module = type(value).__module__
    if module == "numpy":
        return value.tolist()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(type(value), "model_dump"):
        return value.model_dump(mode="json")
    if hasattr(type(value), "__fields__") and hasattr(value, "dict"):  # pydantic 1
        return value.dict()
    if isinstance(value, enum.Enum):
        return value.value
    if module == "datetime" and hasattr(value, "isoformat"):
        return value.isoformat()
    if module in ("decimal", "uuid"):
        return str(value)
    raise TypeError(f"it holds a {type(value).__name__}")


def reply_to(request: dict[str, Any]) -> str:
    try:
        function, started, value = load(request["function"]), time.perf_counter(), None
        if request["arguments"] is not None:
            value = function(*request["arguments"])
        if isinstance(value, Awaitable):
            value = event_loop().run_until_complete(value)
    except BaseException as error:
        frames = traceback.extract_tb(error.__traceback__)
        inner = ("<string>", "<frozen", os.path.join(os.path.dirname(os.__file__), "asyncio"))
        own = traceback.format_list([f for f in frames if not f.filename.startswith(inner)])
        cause = traceback.format_exception_only(type(error), error)
        return json.dumps(
            {"error": f"raised {cause[-1].strip()}", "details": "".join(own + cause[:-1])}
        )
    try:
        reply = {"value": value, "seconds": time.perf_counter() - started}
        return json.dumps(reply, allow_nan=False, default=plain)
    except Exception as error:  # A model's own serializer may raise anything.
        return json.dumps({"error": f"returned what is not JSON data: {error}"})


def main() -> None:
    # The user's code gets streams of its own, so that it can print and read freely.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.path[:0] = [os.getcwd(), *sys.argv[1:]]
    del sys.argv[1:]
    for line in requests:
        request = json.loads(line)
        watch = request["leftovers"] and leftovers(request["leftovers"])
        if watch:
            watch.begin()
        # This ends even a call that is stuck inside a C library, and shows where it was.
        faulthandler.dump_traceback_later(request["seconds"], exit=True, file=2)
        reply = reply_to(request)
        loop = event_loop() if event_loop.cache_info().currsize else None
        if watch and watch.exist(request["function"], loop):
            reply = '{"busy": true, ' + reply[1:]
        faulthandler.cancel_dump_traceback_later()
        replies.write(reply.encode() + b"\n")
        replies.flush()
    faulthandler.dump_traceback_later(5, exit=True, file=2)  # a thread may keep it alive


if __name__ == "__main__":
    main()
