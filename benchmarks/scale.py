"""How evalreg's costs grow with cases, stored runs and workers: real processes, through the API.

    make bench-scale

Prints a Markdown table, and exits 1 if a figure misses its target.
"""

import argparse
import operator
import random
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from benchmarks.harness import require
from benchmarks.stack import Process, Stack, case_file

CONCURRENCY, PAGE, REQUESTS, COMPARISONS = 8, 50, 200, 5
SLOW_CASES, SLOW_DELAY = 50, 0.2


class Figure(NamedTuple):
    title: str
    value: float
    target: tuple[str, float] | None = None

    @property
    def missed(self) -> bool:
        meets = {"under": operator.lt, "at least": operator.ge}
        return bool(self.target and not meets[self.target[0]](self.value, self.target[1]))

    def __str__(self) -> str:
        target = "{} {:g}".format(*self.target) if self.target else ""
        return f"| {self.title} | {self.value:.3f} | {target}{': MISSED' * self.missed} |"


Costs = defaultdict[str, list[float]]
"""Each timing of an act, in ms a case."""


def cost_of_cases(stack: Stack, cases: int, costs: Costs) -> Iterator[Figure]:
    """Adds to `costs`. Leaves the batch and one copy of it in the database."""

    @contextmanager
    def timed(act: str, process: Process) -> Iterator[None]:
        start, cpu = time.perf_counter(), process.cpu_seconds
        yield
        costs[act].append((time.perf_counter() - start) * 1000 / cases)
        costs[f"{act} CPU"].append((process.cpu_seconds - cpu) * 1000 / cases)

    file = case_file(cases)
    with timed("import", stack.server):
        require(stack.import_cases(file) == cases, "the import lost cases.")
    yield Figure(f"server's peak MB, importing {cases:,}", stack.server.peak_mb)

    worker = stack.start_worker()
    with timed("batch", worker):
        start = time.perf_counter()
        batch = stack.create_batch(concurrency=CONCURRENCY)
        created = time.perf_counter() - start
        stack.finish(batch, cases=cases)
    stack.model.require_calls(cases)
    limit = ("under", 1) if cases <= 10_000 else None
    yield Figure(f"seconds to create a batch of {cases:,}", created, limit)
    yield Figure(f"worker's peak MB at {cases:,}", worker.peak_mb, ("under", 300))
    worker.stop()

    stack.copy_batch(1, 1)
    pair = {"baselineBatchId": 1, "candidateBatchId": 2}
    for _ in range(COMPARISONS):
        with timed("comparison", stack.server):
            reply = stack.send("GET", "/1/evaluation-batches/compare", params=pair)
    found = reply.json()
    compared = found["verdict"], len(found["caseComparisons"])
    require(compared == ("REGRESSED", cases), f"the comparison gave {compared}.")
    yield Figure(f"server's peak MB, once it has compared {cases:,}", stack.server.peak_mb)


def cost_of_runs(stack: Stack, cases: int, batches: int) -> Iterator[Figure]:
    stack.copy_batch(2, batches - 1)
    stack.restart_server()
    stored = int(stack.send("GET", "/1/evaluation-runs?limit=1").headers["X-Total-Count"])
    require(stored == cases * batches, f"{stored} runs are stored.")
    chance = random.Random(0)

    def p95(tail: Callable[[], str], rows: int | None = None) -> float:
        times = []
        for _ in range(REQUESTS):
            path = f"/1/evaluation-batches/{chance.randint(1, batches)}{tail()}"
            start = time.perf_counter()
            reply = stack.send("GET", path)
            times.append((time.perf_counter() - start) * 1000)
            require(rows is None or len(reply.json()) == rows, f"{path} gave a short page.")
        return statistics.quantiles(times, n=20)[-1]

    def page(among: int, query: str = "") -> Callable[[], str]:
        return lambda: f"/runs?limit={PAGE}&offset={chance.randint(0, among - PAGE)}{query}"

    for title, time_taken in (
        ("a page of a batch's runs", p95(page(cases), PAGE)),
        ("a page of its failed runs", p95(page(cases // 10, "&status=FAILED"), PAGE)),
        ("a batch's progress", p95(str)),
    ):
        yield Figure(f"p95 ms of {title}, {stored:,} stored", time_taken, ("under", 100))

    yield Figure("server's peak MB before an unpaged list", stack.server.peak_mb)
    start = time.perf_counter()
    with stack.send("GET", "/1/evaluation-runs", stream=True) as reply:
        listed = sum(
            line.count(b'"caseName"') for line in _whole_objects(reply.iter_content(2**16))
        )
    require(listed == stored, f"the list held {listed} runs.")
    yield Figure(f"seconds to list {stored:,} runs", time.perf_counter() - start)
    yield Figure(f"server's peak MB, listing {stored:,} runs", stack.server.peak_mb, ("under", 300))


def _whole_objects(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Cuts only at braces, so that no key is split."""
    rest = b""
    for chunk in chunks:
        whole, _, rest = (rest + chunk).rpartition(b"}")
        yield whole


def gain_from_workers(postgres: str, redis: str) -> Iterator[Figure]:
    seconds = {}
    for workers in (1, 3):
        with Stack(postgres, redis, delay=SLOW_DELAY) as stack:
            stack.import_cases(case_file(SLOW_CASES))
            for _ in range(workers):
                stack.start_worker()
            start = time.perf_counter()
            for batch in [stack.create_batch(concurrency=1) for _ in range(3)]:
                stack.finish(batch, cases=SLOW_CASES)
            seconds[workers] = time.perf_counter() - start
            stack.model.require_calls(SLOW_CASES, each=3)
        yield Figure(f"seconds for three batches, workers: {workers}", seconds[workers])
    yield Figure("speed of three workers against one", seconds[1] / seconds[3], ("at least", 2.7))


def cost_of_size(options: argparse.Namespace) -> Iterator[Figure]:
    """The smaller size is timed before and after the larger, since a machine's speed drifts."""
    small: Costs = defaultdict(list)
    large: Costs = defaultdict(list)

    def smaller() -> Iterator[Figure]:
        for _ in range(2):
            with Stack(options.postgres, options.redis) as stack:
                yield from cost_of_cases(stack, options.cases // 10, small)

    yield from smaller()
    with Stack(options.postgres, options.redis) as stack:
        yield from cost_of_cases(stack, options.cases, large)
        yield from smaller()
        for act in small:
            before, after = statistics.mean(small[act]), statistics.mean(large[act])
            yield Figure(f"{act}: ms a case at {options.cases // 10:,}", before)
            yield Figure(f"{act}: ms a case at {options.cases:,}", after)
            yield Figure(f"{act}: % growth", (after / before - 1) * 100, ("under", 20))
        yield from cost_of_runs(stack, options.cases, max(options.runs // options.cases, 2))


def figures(options: argparse.Namespace) -> Iterator[Figure]:
    if options.only != "workers":
        yield from cost_of_size(options)
    if options.only != "size" and options.postgres and options.redis:
        yield from gain_from_workers(options.postgres, options.redis)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--postgres", metavar="URL", help="as a superuser; by default, SQLite")
    parser.add_argument("--redis", metavar="URL", help="with --postgres, measures three workers")
    parser.add_argument("--cases", type=int, default=100_000, help="the larger of the two sizes")
    parser.add_argument("--runs", type=int, default=1_000_000, help="stored while pages are read")
    parser.add_argument("--only", choices=("size", "workers"))
    options = parser.parse_args()
    if options.only == "workers" and not (options.postgres and options.redis):
        parser.error("--only workers needs --postgres and --redis.")
    if options.cases < 10 * PAGE:
        parser.error(f"--cases must be at least {10 * PAGE}.")

    print("| figure | measured | target |\n|---|---|---|")
    missed = False
    for figure in figures(options):
        print(figure, flush=True)
        missed |= figure.missed
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
