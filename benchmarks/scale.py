"""How costs grow with cases, stored runs and workers: real processes, watched from outside.

    make bench-scale

Prints a Markdown table, and exits 1 if a figure misses its target.
"""

import argparse
import random
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks import logs, memory
from benchmarks.figures import Figure, print_figures
from benchmarks.harness import require
from benchmarks.stack import REAL_CASES, Process, Stack, case_file
from benchmarks.workspace import cost_of_screens

CONCURRENCY, PAGE, REQUESTS, COMPARISONS = 8, 50, 200, 5
SLOW_CASES, SLOW_DELAY = 50, 0.2
PARTS = {
    "long": "memory and storage with 2,000 cases of 50 KB, always on SQLite",
    "memory": "peak memory of a run, an import and a comparison, always on SQLite",
    "push": "peak memory on both sides of a push",
    "logs": "memory and time to collect a log of --lines lines",
    "pages": "the time for a page among --runs stored runs",
    "list": "the time and memory to list them all",
    "screens": "the time for a verdict, and for the overview, the trend and a comparison",
    "size": "how the time for a case grows from a tenth of --cases",
    "workers": "three workers against one",
}


Costs = defaultdict[str, list[float]]
"""Each timing of an act, in ms a case."""


def cost_of_cases(stack: Stack, cases: int, costs: Costs) -> Iterator[Figure]:
    """Adds to `costs`."""

    @contextmanager
    def timed(act: str, process: Process) -> Iterator[None]:
        start, cpu = time.perf_counter(), process.cpu_seconds
        yield
        costs[act].append((time.perf_counter() - start) * 1000 / cases)
        costs[f"{act} CPU"].append((process.cpu_seconds - cpu) * 1000 / cases)

    stack.serve_workflow()
    file = case_file(cases)
    with timed("import", stack.server):
        require(stack.import_cases(file) == cases, "the import lost cases.")

    worker = stack.start_worker()
    with timed("batch", worker):
        start = time.perf_counter()
        batch = stack.create_batch(concurrency=CONCURRENCY)
        created = time.perf_counter() - start
        stack.finish(batch, cases=cases)
    stack.model.require_calls(cases)
    limit = ("under", 1) if cases <= 10_000 else None
    yield Figure(f"seconds to create a batch of {cases:,}", created, limit)
    yield Figure(f"worker's peak MB at {cases:,}", worker.peak_mb, memory.MEMORY)
    worker.stop()

    stack.seed("grow", 1, 2)
    pair = {"baselineBatchId": 1, "candidateBatchId": 2}
    for _ in range(COMPARISONS):
        with timed("comparison", stack.server):
            reply = stack.send("GET", "/1/evaluation-batches/compare", params=pair)
    found = reply.json()
    compared = found["verdict"], len(found["caseComparisons"])
    require(compared == ("REGRESSED", cases), f"the comparison gave {compared}.")


def cost_of_pages(stack: Stack, cases: int, batches: int) -> Iterator[Figure]:
    stored = cases * batches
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
        yield Figure(f"p95 ms of {title}, {stored:,} stored", time_taken, ("at most", 100))


def cost_of_list(stack: Stack, stored: int) -> Iterator[Figure]:
    yield Figure("server's peak MB before an unpaged list", stack.server.peak_mb)
    start = time.perf_counter()
    listed = stack.count_names("/1/evaluation-runs")
    require(listed == stored, f"the list held {listed} runs.")
    yield Figure(f"seconds to list {stored:,} runs", time.perf_counter() - start)
    yield Figure(f"server's peak MB, listing {stored:,} runs", stack.server.peak_mb, ("under", 300))


def gain_from_workers(postgres: str, redis: str) -> Iterator[Figure]:
    seconds = {}
    for workers in (1, 3):
        with Stack(postgres, redis, delay=SLOW_DELAY) as stack:
            stack.serve_workflow()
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


def figures(options: argparse.Namespace) -> Iterator[Figure]:
    parts = set(options.only or PARTS)
    # These four come first, while this process is small: see Cost.peak_mb.
    if "long" in parts:
        yield from memory.long_cases()
    if "memory" in parts:
        yield from memory.many_cases(options.cases)
        yield from memory.gated_for_ci(options.cases)
    if "push" in parts:
        yield from memory.pushed_cases(options.cases, options.postgres)
    if "logs" in parts:
        yield from logs.collected_log(options.lines)
    batches = max(options.runs // options.cases, 2)
    if parts & {"pages", "list"}:
        with Stack(options.postgres, options.redis) as stack:
            stack.store_runs(options.cases, batches)
            if "pages" in parts:
                yield from cost_of_pages(stack, options.cases, batches)
            if "list" in parts:
                yield from cost_of_list(stack, options.cases * batches)
    if "screens" in parts:
        yield from cost_of_screens(options.cases, batches, options.postgres, options.keep)
    if "size" in parts:
        yield from cost_of_size(options)
    if "workers" in parts and options.postgres and options.redis:
        yield from gain_from_workers(options.postgres, options.redis)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--postgres", metavar="URL", help="as a superuser; by default, SQLite")
    parser.add_argument("--redis", metavar="URL", help="with --postgres, measures three workers")
    parser.add_argument("--cases", type=int, default=100_000, help="the larger of the two sizes")
    parser.add_argument("--runs", type=int, default=1_000_000, help="stored while pages are read")
    parser.add_argument("--lines", type=int, default=1_000_000, help="in the larger log")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="reuses the rows of screens")
    described = "; ".join(f"{name}: {what}" for name, what in PARTS.items())
    parser.add_argument("--only", nargs="+", choices=PARTS, metavar="PART", help=described)
    options = parser.parse_args()
    if "workers" in (options.only or ()) and not (options.postgres and options.redis):
        parser.error("--only workers needs --postgres and --redis.")
    if options.cases < REAL_CASES or options.cases % REAL_CASES:
        parser.error(f"--cases must be a multiple of {REAL_CASES}.")
    return print_figures(figures(options))


if __name__ == "__main__":
    sys.exit(main())
