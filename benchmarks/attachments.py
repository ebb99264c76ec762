"""Peak memory when each case has an image of its own, and how much a second run stores.

python -m benchmarks.attachments
"""

import argparse
import json
import random
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure, print_figures
from benchmarks.harness import EVALREG, Model, case, environment, measure, require, suite
from benchmarks.memory import GROWTH, MEMORY

IMAGE_BYTES = 2**20
MOST_CALLS = 64


class _Slots(threading.Semaphore):
    """Counts the most calls that the model has had at once."""

    def __init__(self) -> None:
        super().__init__(sys.maxsize)
        self.most = 0

    def release(self, n: int = 1) -> None:
        self.most = max(self.most, sys.maxsize - self._value)
        super().release(n)


def figures(cases: int, delay: float) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name, Model(delay) as model:
        folder, home = Path(name, "suite"), Path(name, "home")
        _write_suite(folder, cases)
        model.slots = slots = _Slots()

        def peak(act: str, *command: str) -> Figure:
            # Each thread gets its own heap, as it would on a machine with many cores.
            variables = environment(model, home) | {"MALLOC_ARENA_MAX": "256"}
            cost = measure([EVALREG, *command], folder, variables)
            return Figure(f"peak MB at {cases:,} images of 1 MB: {act}", cost.peak_mb, MEMORY)

        def growth(when: str, before: float) -> Figure:
            return Figure(f"MB that a second run adds, {when}", _size(home) - before, GROWTH)

        yield peak("run", "run", "suite.json")
        model.require_calls(cases)
        yield Figure("most calls in flight", slots.most, ("at least", min(MOST_CALLS, cases // 8)))
        yield peak("ingest", "ingest")
        stored = _size(home)
        require(stored > cases * IMAGE_BYTES / 1e6, "the home lacks some of the images.")
        yield Figure("MB in the home", stored)
        yield peak("a second run", "run", "suite.json")
        model.require_calls(cases)
        yield growth("before its ingest", stored)
        yield peak("its ingest", "ingest")
        yield growth("after its ingest", stored)


def _write_suite(folder: Path, cases: int) -> None:
    """Each file starts as a PNG does. The rest is noise, which no compression could shrink."""
    folder.mkdir()
    for number in range(cases):
        noise = random.Random(number).randbytes(IMAGE_BYTES - 8)
        (folder / f"{number}.png").write_bytes(b"\x89PNG\r\n\x1a\n" + noise)
    listed = [case(number) | {"attachments": [f"{number}.png"]} for number in range(cases)]
    (folder / "suite.json").write_text(json.dumps(suite(listed, concurrency=None)))


def _size(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--delay", type=float, default=2, help="The seconds that a call takes.")
    options = parser.parse_args()
    sys.exit(print_figures(figures(options.cases, options.delay)))
