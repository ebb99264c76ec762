"""Finds and starts the code that a suite names."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evaluation.checks import Python
from evaluation.common.errors import InvalidInput
from evaluation.common.text import clip
from evaluation.engine.code import Code
from evaluation.engine.environment import application_environment
from evaluation.experiments.settings import code_name
from evaluation.suites.own_modules import code_digest, own_modules
from providers import Environment, ProviderError

if TYPE_CHECKING:
    from providers.python.pool import Functions


@dataclass(frozen=True)
class SuiteCode:
    """The code that a suite names: the function or command that answers, and its checks'."""

    folder: Path
    python: str | None
    function: str | None
    """The name of what answers, which may be the command."""
    check_files: Mapping[str, Sequence[Path]]
    """The file of each `python` check and the user's modules that it imports, by its function."""
    digests: Mapping[str, str]
    command: Sequence[str] | None = None
    observe: bool = False

    @classmethod
    def of(
        cls, folder: Path, given: Mapping[str, Any], checks: Iterable[Mapping[str, Any]]
    ) -> "SuiteCode | None":
        """`given` has the suite's keys. Raises InvalidInput."""
        names = {spec["function"] for spec in checks if spec["type"] == Python.type}
        files = {
            name: own_modules(_file_of(name, folder, key="checks"), folder)
            for name in sorted(names)
        }
        if (function := given.get("function")) and function.rpartition(":")[0].endswith(".py"):
            _file_of(function, folder, key="function")
        digests = {name: code_digest(paths) for name, paths in files.items()}
        answering = given.get("command"), bool(given.get("observe"))
        code = cls(folder, given.get("python"), code_name(given), files, digests, *answering)
        return code if code.function or files else None

    def with_digest(self, spec: dict[str, Any]) -> dict[str, Any]:
        is_code = spec["type"] == Python.type
        return spec | {"digest": self.digests[spec["function"]]} if is_code else spec

    @contextmanager
    def started(self, variables: Mapping[str, str]) -> Iterator[Code]:
        """Loads every check before any call is paid for, or raises InvalidInput."""
        from providers.python.pool import Pool

        with ExitStack() as stack:
            pool = Pool(self._interpreter(variables), self.folder, variables)
            stack.callback(pool.close)
            for function in self.check_files:
                try:
                    pool.call(function, None, 0)
                except ProviderError as error:
                    raise InvalidInput({"checks": [str(error)]}) from None
            has_target = self.function and (self.command or self.observe)
            yield Code(pool, self.function, self._target(variables, stack) if has_target else None)

    def environment(self, variables: Mapping[str, str]) -> Environment:
        """The variables as the application sees them, once it has loaded its `.env`."""
        file = (self.function or "").rpartition(":")[0]
        place = (self.folder / file).parent if file.endswith(".py") else self.folder
        return application_environment(variables, place)

    def _target(self, variables: Mapping[str, str], stack: ExitStack) -> "Functions":
        """An observed function has children of its own, so that no check's calls are booked."""
        from providers.command import Command
        from providers.observer.server import Observer
        from providers.python.pool import Pool

        observer = None
        if self.observe:
            observer = Observer(self.environment(variables))
            stack.callback(observer.close)
        if self.command:
            command = Command(self.command, self.folder, variables, observer)
            return stack.enter_context(closing(command))
        pool = Pool(self._interpreter(variables), self.folder, variables, observer)
        return stack.enter_context(closing(pool))

    def _interpreter(self, variables: Mapping[str, str]) -> str:
        """A link is not followed, since its own place is what makes a virtual environment."""
        if self.python and os.path.basename(self.python) != self.python:
            return os.path.abspath(self.folder / os.path.expanduser(self.python))
        if self.python:
            return self.python
        places = [variables.get("PATH", "")]
        if active := variables.get("VIRTUAL_ENV"):
            places[:0] = [os.path.join(active, "bin"), os.path.join(active, "Scripts")]
        # On Windows, python3 may be a stub that only opens the Store.
        names = ("python", "python3") if sys.platform == "win32" else ("python3", "python")
        found = (shutil.which(name, path=at) for at in places for name in names)
        return os.path.abspath(next(filter(None, found), sys.executable))


def _file_of(function: str, folder: Path, *, key: str) -> Path:
    place = function.rpartition(":")[0]
    module = place.replace(".", "/")
    paths = [
        root / name
        for root in (folder, Path())
        for name in (f"{module}.py", f"{module}/__init__.py")
    ]
    for path in (paths := [folder / place] if place.endswith(".py") else paths):
        if path.is_file():
            return path
    fault = f"There is no file {clip(str(paths[0]), 300)}. Paths are relative to the suite."
    raise InvalidInput({key: [fault]})
