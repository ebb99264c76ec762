"""The functions that a suite names. Reading them runs nothing."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evaluation.checks import Python
from evaluation.common.digests import short_digest
from evaluation.common.errors import InvalidInput
from evaluation.common.text import clip
from evaluation.engine.code import Code
from providers import ProviderError


@dataclass(frozen=True)
class SuiteCode:
    folder: Path
    python: str | None
    function: str | None
    check_files: Mapping[str, Path]
    """By the function of each `python` check."""
    digests: Mapping[str, str]

    @classmethod
    def of(
        cls, folder: Path, given: Mapping[str, Any], checks: Iterable[Mapping[str, Any]]
    ) -> "SuiteCode | None":
        """`given` has the suite's keys. Raises InvalidInput."""
        names = {spec["function"] for spec in checks if spec["type"] == Python.type}
        files = {name: _file_of(name, folder, key="checks") for name in sorted(names)}
        if (function := given.get("function")) and function.rpartition(":")[0].endswith(".py"):
            _file_of(function, folder, key="function")
        # Git changes line ends, and that must not change the rubric.
        texts = {name: path.read_bytes().replace(b"\r\n", b"\n") for name, path in files.items()}
        digests = {name: short_digest(text.decode("latin-1")) for name, text in texts.items()}
        code = cls(folder, given.get("python"), function, files, digests)
        return code if function or files else None

    def with_digest(self, spec: dict[str, Any]) -> dict[str, Any]:
        is_code = spec["type"] == Python.type
        return spec | {"digest": self.digests[spec["function"]]} if is_code else spec

    @contextmanager
    def started(self, variables: Mapping[str, str]) -> Iterator[Code]:
        """Raises InvalidInput for a check that cannot be loaded, so before any call is paid for."""
        from providers.python.pool import Pool

        with closing(Pool(self._interpreter(variables), self.folder, variables)) as pool:
            for function in self.check_files:
                try:
                    pool.call(function, None, 0)
                except ProviderError as error:
                    raise InvalidInput({"checks": [str(error)]}) from None
            yield Code(pool, self.function)

    def _interpreter(self, variables: Mapping[str, str]) -> str:
        """A link is not followed, since its own place is what makes a virtual environment."""
        if self.python and os.path.basename(self.python) != self.python:
            return os.path.abspath(self.folder / os.path.expanduser(self.python))
        if self.python:
            return self.python
        places = [variables.get("PATH", "")]
        if active := variables.get("VIRTUAL_ENV"):
            places[:0] = [os.path.join(active, "bin"), os.path.join(active, "Scripts")]
        found = (shutil.which(name, path=at) for at in places for name in ("python3", "python"))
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
